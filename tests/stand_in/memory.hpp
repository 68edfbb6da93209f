// Device memory: each block ends where a page that cannot be touched begins.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>

namespace stand_in {

// Fresh memory reads as NaN this far, and beyond that is left for the system to supply lazily.
constexpr size_t POISONED = 64 << 20;

class Fenced {
 public:
  explicit Fenced(size_t bytes) : bytes(bytes) {
    size_t page = sysconf(_SC_PAGESIZE), padded = (bytes + 7) / 8 * 8;
    size_t inner = (padded + page - 1) / page * page;
    length = inner + 2 * page;
    map = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (map == MAP_FAILED) return;
    char* first = static_cast<char*>(map) + page;
    if (mprotect(first, inner, PROT_READ | PROT_WRITE) == 0) start = first + inner - padded;
  }
  Fenced(const Fenced&) = delete;
  ~Fenced() {
    if (map != MAP_FAILED) munmap(map, length);
  }
  void poison() const { memset(start, 0xff, std::min(bytes, POISONED)); }

  char* start = nullptr;
  const size_t bytes;

 private:
  void* map;
  size_t length;
};

constexpr int PINNED = 2 * DEVICES;

// The blocks of one device, or the pinned ones of the host.
class Heap {
 public:
  static size_t capacity() { return setting("QUADRILLE_STAND_IN_MEMORY", 64L << 30); }

  int allocate(char** address, size_t bytes) {
    if (bytes == 0) return complain(INVALID_VALUE, "an allocation of no bytes");
    std::lock_guard guard(lock);
    if (bytes > capacity() - used) return OUT_OF_MEMORY;
    auto block = std::make_unique<Fenced>(bytes);
    if (!block->start) return OUT_OF_MEMORY;
    block->poison();
    *address = block->start;
    blocks[*address] = std::move(block);
    used += bytes;
    counters[BLOCKS]++;
    return SUCCESS;
  }

  int free(const char* address) {
    std::lock_guard guard(lock);
    auto found = blocks.find(address);
    if (found == blocks.end()) return complain(INVALID_VALUE, "freeing what is not allocated");
    used -= found->second->bytes;
    blocks.erase(found);
    counters[BLOCKS]--;
    return SUCCESS;
  }

  bool holds(const char* address, size_t bytes) {
    std::lock_guard guard(lock);
    auto after = blocks.upper_bound(address);
    if (after == blocks.begin()) return false;
    const Fenced& block = *(--after)->second;
    return bytes <= block.bytes && size_t(address - block.start) <= block.bytes - bytes;
  }

  std::atomic<size_t> used = 0;

 private:
  std::mutex lock;
  std::map<const char*, std::unique_ptr<Fenced>> blocks;
};

// Never destroyed, since threads may still run while the process exits.
static Heap* const heaps = new Heap[PINNED + 1];

}  // namespace stand_in
