// The program, plugin or shared library that has this copy of the library in it.
#pragma once

#include <dlfcn.h>
#include <link.h>

namespace latchbus::detail {

/// Makes `dlclose` leave the module that has `place` loaded, however it was linked.
inline bool keep_module_loaded(const void* place) noexcept {
  Dl_info symbol{};
  link_map* module = nullptr;
  const bool found =
      dladdr1(place, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0;
  if (!found || *module->l_name == '\0') return true;  // It is the program itself.
  return dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr;
}

}  // namespace latchbus::detail
