// One `Bus::open`, from opening to closing. The last of its handles to go closes it.
#pragma once

#include <memory>
#include <string_view>

#include "context/context.hpp"
#include "maintenance/maintainer.hpp"

namespace latchbus::detail {

/// Tells those who watch nodes of an attachment's arrival, and then of its closing.
class Presence {
 public:
  explicit Presence(Context& bus) noexcept;
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  ~Presence();

 private:
  Context& bus_;
};

class Attachment final : public Context {
 public:
  static std::shared_ptr<Attachment> open(std::string_view name, BusOptions options);
  /// Every context is an attachment's.
  static Attachment& of(Context& bus) noexcept { return static_cast<Attachment&>(bus); }

  std::optional<Presence> presence;  // First, so that it ends after the threads.
  ResidencyKeeper residency;
  Maintainer maintainer;

 private:
  Attachment(std::string_view name, const BusOptions& options);
  static std::shared_ptr<Attachment> connect(std::string_view name, const BusOptions& options);
  void preallocate(std::size_t bytes, bool lock);
};

}  // namespace latchbus::detail
