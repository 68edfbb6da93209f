// What the stand-in and a compiled kernel share.
namespace stand_in {

struct Index {
  unsigned x, y, z;
};

// The running thread, as its kernel sees it.
struct Thread {
  Index thread, block, threads, blocks;
  int warp;
  void* shared;
  void (*barrier)();
};

// A kernel `k` is exported as `k_entry`, one of these.
struct Entry {
  int most_threads;
  int argument_count;
  const unsigned long* argument_sizes;
  void (*run)(Thread*, void** arguments);
};

}  // namespace stand_in
