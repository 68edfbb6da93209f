// Streams and events. Work is put off until someone waits for it, so that a missing wait shows.
#include <sched.h>

#include <chrono>
#include <deque>
#include <functional>

namespace stand_in {

// Returns what went wrong, or nothing.
using Work = std::function<std::string()>;

class Stream {
 public:
  explicit Stream(int device) : device(device) {}

  // Returns the work's place in the stream, counting from 1.
  long add(Work work) {
    std::unique_lock guard(lock);
    pending.push_back(std::move(work));
    long ticket = ++added;
    guard.unlock();
    reach(ticket - MOST_PENDING);
    return ticket;
  }

  void reach(long ticket) {
    // Blocking on the lock could deadlock two streams that wait for each other's events.
    while (done < ticket) {
      std::unique_lock runner(running, std::try_to_lock);
      if (!runner) usleep(50);
      if (runner && done < ticket) step();
    }
  }

  int synchronize() {
    reach(added);
    std::lock_guard guard(lock);
    return fault.empty() ? SUCCESS : complain(ILLEGAL_ADDRESS, fault);
  }

  const int device;
  std::atomic<long> added = 0, done = 0;

 private:
  void step() {
    std::unique_lock guard(lock);
    Work work = std::move(pending.front());
    pending.pop_front();
    guard.unlock();
    std::string outcome = work();
    guard.lock();
    if (fault.empty() && !outcome.empty()) {
      fprintf(stderr, "the stand-in for the GPU met %s\n", outcome.c_str());
      fault = outcome;
    }
    done++;
  }

  static constexpr long MOST_PENDING = 256;
  std::mutex lock, running;
  std::deque<Work> pending;
  std::string fault;
};

class Streams {
 public:
  void* create(int device) {
    auto stream = std::make_shared<Stream>(device);
    std::lock_guard guard(lock);
    counters[STREAMS]++;
    return (all[stream.get()] = stream).get();
  }

  // The stream of a handle, if that is alive and on this device. The null handle is the default stream.
  std::shared_ptr<Stream> find(void* handle, int device) {
    std::lock_guard guard(lock);
    if (!handle && device >= 0) {
      auto& stream = all[&heaps[device]];
      return stream ? stream : stream = std::make_shared<Stream>(device);
    }
    auto found = all.find(handle);
    return found != all.end() && found->second->device == device ? found->second : nullptr;
  }

  void destroy(void* handle) {
    std::lock_guard guard(lock);
    counters[STREAMS] -= all.erase(handle);
  }

  void synchronize(int device) {
    std::unique_lock guard(lock);
    auto snapshot = all;
    guard.unlock();
    for (auto& [handle, stream] : snapshot)
      if (stream->device == device) stream->reach(stream->added);
  }

 private:
  std::mutex lock;
  std::map<void*, std::shared_ptr<Stream>> all;
};

static Streams& streams = *new Streams;

struct Event {
  using Clock = std::chrono::steady_clock;

  void record(const std::shared_ptr<Stream>& on) {
    stream = on;
    time = std::make_shared<Clock::time_point>();
    ticket = on->add([time = time] { return *time = Clock::now(), ""; });
  }
  bool is_done() const { return !stream || stream->done >= ticket; }
  void wait() const {
    if (stream) stream->reach(ticket);
  }

  std::shared_ptr<Stream> stream;
  std::shared_ptr<Clock::time_point> time;
  long ticket = 0;
};

}  // namespace stand_in
