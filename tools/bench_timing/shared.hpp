// An object that a process shares with the children that it forks later.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <type_traits>

namespace latchbus::timing {

template <class T>
std::shared_ptr<T> make_shared_with_children() {
  static_assert(std::is_trivially_destructible_v<T>, "it must not point into one process's heap");
  void* memory =
      ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {std::construct_at(static_cast<T*>(memory)),
          [](T* object) { ::munmap(object, sizeof(T)); }};
}

}  // namespace latchbus::timing
