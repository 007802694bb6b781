// To learn which instructions use the bus without decoding any, the survey takes away the child's
// access to its mappings. An instruction that faults is given its page back for that one step, and
// the page is compared before and after.
#include "crash/victim.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <unordered_map>

namespace latchbus::test {

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// An instruction that the tracer borrows, to make system calls in the child's name.
asm(".pushsection .text\n"
    "latchbus_test_system_call: syscall\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] void latchbus_test_system_call();

namespace {

constexpr std::uintptr_t kPageBytes = 4096;
constexpr std::uint64_t kBreakpoint = 0xCC;
constexpr std::uint64_t kSystemCall = 0x050F;
constexpr std::uint64_t kReadCycleCounter = 0x310F;

/// The ptrace calls, on a child that is halted.
class Tracee {
 public:
  explicit Tracee(pid_t pid) : pid_(pid) {}

  [[nodiscard]] pid_t pid() const { return pid_; }

  long request(__ptrace_request what, std::uintptr_t address = 0, std::uintptr_t data = 0) const {
    errno = 0;
    const long result = ptrace(what, pid_, address, data);
    if (errno != 0) throw std::system_error(errno, std::generic_category(), "ptrace");
    return result;
  }

  /// Returns the signal that halted it. An ended child is left for `Child` to collect.
  [[nodiscard]] int await_halt() const {
    siginfo_t halt{};
    while (waitid(P_PID, pid_, &halt, WSTOPPED | WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
    if (halt.si_code != CLD_TRAPPED) throw std::runtime_error("the victim ended too early");
    return halt.si_status;
  }
  [[nodiscard]] int try_resume(__ptrace_request how) const {
    request(how);
    return await_halt();
  }
  void resume(__ptrace_request how) const {
    if (const int signal = try_resume(how); signal != SIGTRAP) {
      throw std::runtime_error(std::string("the victim crashed: ") + strsignal(signal));
    }
  }

  [[nodiscard]] user_regs_struct registers() const {
    user_regs_struct values{};
    request(PTRACE_GETREGS, 0, reinterpret_cast<std::uintptr_t>(&values));
    return values;
  }
  void set_registers(const user_regs_struct& values) const {
    request(PTRACE_SETREGS, 0, reinterpret_cast<std::uintptr_t>(&values));
  }
  [[nodiscard]] std::uint64_t code_at(std::uintptr_t address) const {
    return request(PTRACE_PEEKTEXT, address);
  }

  /// Runs at full speed until the child next comes to that address.
  void run_to(std::uintptr_t address) const {
    const std::uint64_t code = code_at(address);
    request(PTRACE_POKETEXT, address, code / 0x100 * 0x100 + kBreakpoint);
    resume(PTRACE_CONT);
    user_regs_struct halted = registers();
    if (--halted.rip != address) {
      throw std::runtime_error("the operation took another path than in the survey");
    }
    request(PTRACE_POKETEXT, address, code);
    set_registers(halted);
  }

  [[nodiscard]] std::uintptr_t faulting_page() const {
    siginfo_t fault{};
    request(PTRACE_GETSIGINFO, 0, reinterpret_cast<std::uintptr_t>(&fault));
    return reinterpret_cast<std::uintptr_t>(fault.si_addr) / kPageBytes * kPageBytes;
  }
  [[nodiscard]] std::string page_at(std::uintptr_t address) const {
    std::string bytes(kPageBytes, '\0');
    const iovec here{bytes.data(), kPageBytes};
    const iovec there{reinterpret_cast<void*>(address), kPageBytes};
    if (process_vm_readv(pid_, &here, 1, &there, 1, 0) < 0) {
      throw std::system_error(errno, std::generic_category(), "reading the victim's memory");
    }
    return bytes;
  }

  void protect(std::uintptr_t start, std::size_t size, int protection) const {
    const user_regs_struct saved = registers();
    user_regs_struct call = saved;
    call.rip = reinterpret_cast<std::uintptr_t>(&latchbus_test_system_call);
    call.rax = SYS_mprotect;
    call.rdi = start;
    call.rsi = size;
    call.rdx = protection;
    set_registers(call);
    resume(PTRACE_SINGLESTEP);
    if (registers().rax != 0) throw std::runtime_error("the victim's mprotect failed");
    set_registers(saved);
  }

 private:
  pid_t pid_;
};

void protect_mappings(const Tracee& tracee, const std::string& directory, int protection) {
  std::vector<std::pair<std::uintptr_t, std::uintptr_t>> ranges;
  std::ifstream maps("/proc/" + std::to_string(tracee.pid()) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(directory) == std::string::npos) continue;
    ranges.emplace_back(std::stoull(line, nullptr, 16),
                        std::stoull(line.substr(line.find('-') + 1), nullptr, 16));
  }
  for (const auto& [start, end] : ranges) tracee.protect(start, end - start, protection);
}

/// The length of a `rep movs` or `rep stos`, and 0 for any other instruction.
std::size_t string_instruction_bytes(std::uint64_t code) {
  if (code % 0x100 != 0xF3) return 0;
  const std::size_t prefixes = (code >> 8) % 0x100 == 0x48 ? 2 : 1;
  const std::uint64_t opcode = (code >> 8 * prefixes) & 0xFE;  // The last bit is the width.
  return opcode == 0xA4 || opcode == 0xAA ? prefixes + 1 : 0;
}

/// A child has its parent's libraries, at the same addresses.
bool is_in_libc(std::uintptr_t address) {
  const auto module_at = [](const void* place) {
    Dl_info module{};
    dladdr(place, &module);
    return module.dli_fbase;
  };
  static const void* const libc = module_at(gnu_get_libc_version());
  static std::unordered_map<std::uintptr_t, bool> pages;
  const auto [page, is_new] = pages.try_emplace(address / kPageBytes);
  if (is_new) page->second = module_at(reinterpret_cast<void*>(address)) == libc;
  return page->second;
}

enum class Effect { none, looks, changes };

Effect step_instruction(const Tracee& tracee) {
  std::vector<std::pair<std::uintptr_t, std::string>> opened;
  while (tracee.try_resume(PTRACE_SINGLESTEP) != SIGTRAP) {
    if (opened.size() == 4) throw std::runtime_error("the victim crashed");
    const std::uintptr_t page = tracee.faulting_page();
    tracee.protect(page, kPageBytes, PROT_READ | PROT_WRITE);
    opened.emplace_back(page, tracee.page_at(page));
  }
  Effect effect = opened.empty() ? Effect::none : Effect::looks;
  for (const auto& [page, before] : opened) {
    if (tracee.page_at(page) != before) effect = Effect::changes;
    tracee.protect(page, kPageBytes, PROT_NONE);
  }
  return effect;
}

/// No other process can see these calls, and malloc does not make them alike in each run.
bool concerns_memory(std::uint64_t number) {
  return number == SYS_brk || number == SYS_mmap || number == SYS_munmap;
}

Effect step_system_call(const Tracee& tracee, const std::string& directory, std::uint64_t number) {
  // The kernel needs access to a futex and to what it writes, and the call may change a mapping.
  const bool needs_access = concerns_memory(number) || number == SYS_futex ||
                            number == SYS_madvise || number == SYS_write;
  if (needs_access) protect_mappings(tracee, directory, PROT_READ | PROT_WRITE);
  tracee.resume(PTRACE_SINGLESTEP);
  if (needs_access) protect_mappings(tracee, directory, PROT_NONE);
  return concerns_memory(number) ? Effect::none : Effect::changes;
}

void run_traced(const Victim::Body& body) {
  if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0) throw std::runtime_error("ptrace was refused");
  body([](const std::function<void()>& operation) {
    asm volatile("int3" ::: "memory");
    operation();
    asm volatile("int3" ::: "memory");
  });
}

}  // namespace

std::optional<std::string> Victim::obstacle() {
  Child probe([](const Channel&) { _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 ? 0 : 1); });
  if (probe.wait() != 0) return "ptrace is refused here, or is not emulated";
  return std::nullopt;
}

Victim::Victim(const Body& body) : child_([&](const Channel&) { run_traced(body); }) {
  if (Tracee(pid()).await_halt() != SIGTRAP) throw std::runtime_error("the victim crashed");
}

Survey Victim::survey(const std::filesystem::path& directory) {
  const Tracee tracee(pid());
  std::unordered_map<std::uintptr_t, std::size_t> visits;
  Survey survey;
  protect_mappings(tracee, directory, PROT_NONE);
  for (Step step;; ++survey.instructions) {
    const user_regs_struct registers = tracee.registers();
    const std::uint64_t code = tracee.code_at(registers.rip);
    if (code % 0x100 == kBreakpoint) break;
    const bool is_system_call = code % 0x10000 == kSystemCall;
    const bool is_landmark =
        is_system_call || (registers.rip != step.address && !is_in_libc(registers.rip));
    step = is_landmark ? Step{registers.rip, registers.rip, visits[registers.rip]++}
                       : Step{registers.rip, step.landmark, step.visit, step.distance + 1};
    const Effect effect = is_system_call ? step_system_call(tracee, directory, registers.rax)
                                         : step_instruction(tracee);
    step.changes = effect == Effect::changes;
    if (effect != Effect::none) {
      survey.steps.push_back(step);
    } else if (const std::size_t bytes = string_instruction_bytes(code); bytes != 0) {
      // It would take a step for each byte, and its first has shown that the memory is private.
      tracee.run_to(step.address + bytes);
    }
  }
  protect_mappings(tracee, directory, PROT_READ | PROT_WRITE);
  return survey;
}

Survey Victim::survey_system_calls() {
  const Tracee tracee(pid());
  std::unordered_map<std::uintptr_t, std::size_t> visits;
  Survey survey;
  for (;;) {
    tracee.resume(PTRACE_SYSCALL);
    user_regs_struct registers = tracee.registers();
    if (static_cast<long>(registers.orig_rax) < 0) {
      --registers.rip;  // Back onto the breakpoint that ends the operation.
      tracee.set_registers(registers);
      return survey;
    }
    const std::uintptr_t address = registers.rip - 2;
    const Step step{address, address, visits[address]++, 0, true};
    if (!concerns_memory(registers.orig_rax)) survey.steps.push_back(step);
    tracee.resume(PTRACE_SYSCALL);  // To its return.
  }
}

void Victim::run_to(const Step& target) {
  const Tracee tracee(pid());
  for (std::size_t visit = 0; visit <= target.visit; ++visit) {
    while (visit != 0 && tracee.registers().rip == target.landmark) step();
    tracee.run_to(target.landmark);
  }
  for (std::size_t taken = 0; taken < target.distance; ++taken) step();
}

void Victim::step() { Tracee(pid()).resume(PTRACE_SINGLESTEP); }

void Victim::pass_cycle_counter(const std::uint64_t& reading) {
  const Tracee tracee(pid());
  while (tracee.code_at(tracee.registers().rip) % 0x10000 != kReadCycleCounter) step();
  step();
  const std::uint64_t cycles =
      tracee.request(PTRACE_PEEKDATA, reinterpret_cast<std::uintptr_t>(&reading));
  user_regs_struct registers = tracee.registers();
  registers.rax = static_cast<std::uint32_t>(cycles);
  registers.rdx = cycles >> 32;
  tracee.set_registers(registers);
}

int Victim::finish() {
  const Tracee tracee(pid());
  tracee.resume(PTRACE_CONT);
  tracee.request(PTRACE_DETACH);
  return child_.wait();
}

#else

std::optional<std::string> Victim::obstacle() {
  return "single-stepping needs an x86-64 build with no sanitizer";
}
Victim::Victim(const Body&) : child_([](const Channel&) {}) {}
Survey Victim::survey(const std::filesystem::path&) { return {}; }
Survey Victim::survey_system_calls() { return {}; }
void Victim::run_to(const Step&) {}
void Victim::step() {}
void Victim::pass_cycle_counter(const std::uint64_t&) {}
int Victim::finish() { return child_.wait(); }

#endif

}  // namespace latchbus::test
