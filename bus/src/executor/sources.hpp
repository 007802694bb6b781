// The kinds of source that an executor has.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "executor/loop.hpp"
#include "subscribe/receiver.hpp"

namespace latchbus::detail {

/// A handle of a bus, which writers activate through its attachment's group.
class HandleSource : public Source, private Waitable::Observer {
 public:
  HandleSource(Loop& loop, Waitable& handle) noexcept : Source(loop), handle_(handle) {}

  void attach() override;
  void detach() noexcept override;
  void serve() final;
  [[nodiscard]] Clock::time_point park() noexcept override { return handle_.park(); }
  void on_due(Clock::time_point /*due*/) override { on_change(); }

 protected:
  virtual void take_turn() = 0;
  /// A handler may destroy its own handle.
  [[nodiscard]] bool has_handle() const noexcept { return !lifetime_.expired(); }

 private:
  void on_change() noexcept override { loop_.activate(*this); }
  void on_destruction() noexcept override { loop_.remove(id()); }

  Waitable& handle_;
  WakeGroup* group_ = nullptr;
  std::weak_ptr<void> lifetime_;
};

class SubscriberSource final : public HandleSource {
 public:
  SubscriberSource(Loop& loop, Receiver& receiver, std::function<void(const UpdateView&)> handler)
      : HandleSource(loop, receiver.waiter()), receiver_(receiver), handler_(std::move(handler)) {}

 private:
  class Views;

  void take_turn() override;

  Receiver& receiver_;
  std::function<void(const UpdateView&)> handler_;
};

/// A handle whose items are taken one at a time, such as a durable.
template <class Owner, class Item>
class ItemSource final : public HandleSource {
 public:
  ItemSource(Loop& loop, Waiter<Owner>& waiter, std::function<void(Item&)> handler)
      : HandleSource(loop, waiter), waiter_(waiter), handler_(std::move(handler)) {}

 private:
  void take_turn() override {
    while (std::optional<Item> item = waiter_.template try_next<Item>()) {
      handler_(*item);
      if (!loop_.may_go_on(*this)) return;
    }
  }

  Waiter<Owner>& waiter_;
  std::function<void(Item&)> handler_;
};

class DescriptorSource final : public Source {
 public:
  DescriptorSource(Loop& loop, int descriptor, std::function<void(int)> handler)
      : Source(loop), descriptor_(descriptor), handler_(std::move(handler)) {}

  void attach() override { loop_.watch(descriptor_, *this); }
  void detach() noexcept override { loop_.unwatch(descriptor_, *this); }
  void serve() override;
  [[nodiscard]] Clock::time_point park() noexcept override {
    return is_readable_ ? kAtOnce : kNotUntilWoken;
  }
  void on_readable() noexcept override;

 private:
  int descriptor_;
  bool is_readable_ = false;
  std::function<void(int)> handler_;
};

/// It is never active: its handler is called as soon as it is due.
class TimerSource final : public Source {
 public:
  TimerSource(Loop& loop, Duration time, bool repeats, std::function<void(std::uint64_t)> handler)
      : Source(loop), time_(time), repeats_(repeats), handler_(std::move(handler)) {}

  void attach() override { loop_.set_due(*this, deadline_after(time_)); }
  void detach() noexcept override {}
  void on_due(Clock::time_point due) override;

 private:
  Duration time_;
  bool repeats_;
  std::function<void(std::uint64_t)> handler_;
};

}  // namespace latchbus::detail
