// The names of compiled types and of units.
#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <utility>

#include <latchbus/describe.hpp>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

using Respelling = std::pair<std::string_view, std::string_view>;

void respell(std::string& name, std::initializer_list<Respelling> respellings) {
  for (const auto& [from, to] : respellings) {
    for (std::size_t at = name.find(from); at != std::string::npos; at = name.find(from)) {
      name.replace(at, from.size(), to);
    }
  }
}

/// Drops `const`, and the suffix of a number such as "3ul".
std::string without_decoration(std::string_view name) {
  std::string plain;
  for (std::size_t start = 0, end = 0; start < name.size(); start = end) {
    while (end < name.size() && reflect::is_part_of_a_name(name[end])) ++end;
    if (end == start) ++end;
    std::string_view word = name.substr(start, end - start);
    if (word[0] >= '0' && word[0] <= '9') word = word.substr(0, word.find_first_of("ul"));
    if (word == "const" && plain.ends_with(' ')) {
      plain.pop_back();
    } else {
      plain += word;
    }
  }
  return plain;
}

/// Compilers number the lambdas in which a local type may stand differently.
std::string without_enclosing_function(const std::string& name) {
  return name.substr(name.rfind("::") + 2);
}

}  // namespace

std::string type_name_in(std::string_view signature) {
  const std::size_t start = signature.find("T = ") + 4;
  std::string name(signature.substr(start, signature.rfind(']') - start));
  // Stores have types under these names, so the list must stay as it is.
  respell(name, {{"{anonymous}::", ""},
                 {"(anonymous namespace)::", ""},
                 {"long long unsigned int", "unsigned long long"},
                 {"long unsigned int", "unsigned long"},
                 {"short unsigned int", "unsigned short"},
                 {"long int", "long"},
                 {"short int", "short"},
                 {"> >", ">>"},
                 {"const ", ""}});
  return name;
}

std::string type_name_from(const char* mangled_pointer, std::string_view signature) {
  if (mangled_pointer == nullptr) return type_name_in(signature);
  const std::string_view mangled = mangled_pointer + 1;  // After the "P".
  int status = 0;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(mangled_pointer + 1, nullptr, nullptr, &status), std::free);
  if (status == -1) throw std::bad_alloc();
  if (demangled == nullptr) return std::string(mangled);
  std::string name = without_decoration(demangled.get());
  respell(name, {{"(anonymous namespace)::", ""},
                 {"[abi:cxx11]", ""},
                 {"std::__cxx11::", "std::"},
                 {"std::__1::", "std::"},
                 {"std::chrono::_V2::", "std::chrono::"},
                 {"long long", "long"},
                 {"> >", ">>"}});
  return mangled.starts_with('Z') ? without_enclosing_function(name) : name;
}

std::string unit_of_seconds(std::intmax_t numerator, std::intmax_t denominator) {
  if (denominator == 1) return numerator == 1 ? "s" : join(numerator, " s");
  if (numerator == 1) {
    if (denominator == 1'000) return "ms";
    if (denominator == 1'000'000) return "us";
    if (denominator == 1'000'000'000) return "ns";
  }
  return join(numerator, '/', denominator, " s");
}

}  // namespace latchbus::detail
