// Makes room for many Python objects at once.
#pragma once

#include <Python.h>
#include <sys/mman.h>

namespace firsthand {

// While it lives, each new arena's pages are mapped by one system call, not by 256 page faults,
// which took a fifth of a large table's time. It needs the GIL throughout.
class EagerArenas {
 public:
  EagerArenas() {
    PyObject_GetArenaAllocator(&found_);
    if (found_.alloc == allocate) return;  // a finaliser let another thread in
    usual_ = found_;
    PyObjectArenaAllocator eager{found_.ctx, allocate, found_.free};
    PyObject_SetArenaAllocator(&eager);
  }
  EagerArenas(const EagerArenas&) = delete;
  ~EagerArenas() {
    if (found_.alloc != allocate) PyObject_SetArenaAllocator(&found_);
  }

 private:
  static constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older kernels refuse

  static void* allocate(void* context, size_t size) {
    void* arena = usual_.alloc(context, size);
    if (arena) madvise(arena, size, kPopulateWrite);
    return arena;
  }

  PyObjectArenaAllocator found_;
  static inline PyObjectArenaAllocator usual_;
};

}  // namespace firsthand
