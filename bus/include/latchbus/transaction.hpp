// Changes to several keys, which all happen or none does, whatever process is killed.
//
// A transaction only collects them. It has no lock and changes nothing until `commit`, and one that
// is dropped leaves no trace. See docs/transactions.md.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include <latchbus/array.hpp>
#include <latchbus/detail/outgoing.hpp>
#include <latchbus/export.hpp>
#include <latchbus/loan.hpp>
#include <latchbus/schema.hpp>
#include <latchbus/tensor.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class Bus;

/// It takes up to `kMaxTransactionKeys` keys. A later put or erase of a key replaces an earlier.
class LATCHBUS_API Transaction {
 public:
  Transaction(Transaction&&) noexcept;
  Transaction& operator=(Transaction&&) noexcept;
  ~Transaction();

  /// Commits only if the key's value has that number; 0 means "only if absent". The key need not be
  /// one that is written.
  Transaction& expect(std::string_view key, Seq seq);

  /// These copy the value.
  Transaction& put(std::string_view key, detail::AnyBytes text_or_bytes) {
    return put_value(key, nullptr, detail::Outgoing::of(text_or_bytes));
  }
  template <class T>
    requires(!std::convertible_to<const T&, detail::AnyBytes>)
  Transaction& put(std::string_view key, const T& value) {
    return put_value(key, detail::type_info<T>(), detail::Outgoing::typed(value));
  }
  Transaction& put_as(std::string_view key, const Schema& schema, std::span<const std::byte> bytes);

  /// Memory in the bus to fill in place. A loan from any publisher of the same `Bus::open` will do
  /// as well. The transaction keeps a loan that it is given, unless the call throws.
  Loan loan(std::size_t size);
  template <class T>
  TypedLoan<T> loan() {
    return detail::Lender<T>::make([this](std::size_t size) { return loan(size); });
  }
  /// Of so many items of an array, or of a tensor of that shape.
  template <detail::VariableSize T>
  auto loan(const typename detail::Lender<T>::Extent& extent) {
    return detail::Lender<T>::make([this](std::size_t size) { return loan(size); }, extent);
  }
  Transaction& put(std::string_view key, Loan&& loan) { return put_loan(key, nullptr, loan); }
  template <class T>
  Transaction& put(std::string_view key, TypedLoan<T>&& loan) {
    return put_lent<T>(key, loan);
  }
  template <class Item, class Header>
  Transaction& put(std::string_view key, ArrayLoan<Item, Header>&& loan) {
    return put_lent<Array<Item, Header>>(key, loan);
  }
  template <class Element>
  Transaction& put(std::string_view key, TensorLoan<Element>&& loan) {
    return put_lent<Tensor<Element>>(key, loan);
  }
  Transaction& put_as(std::string_view key, const Schema& schema, Loan&& loan);

  /// A key that has no value stays as it is.
  Transaction& erase(std::string_view key);

  /// False, with nothing changed, if an expectation fails. Either way the transaction is then
  /// empty, and can be used again. If it throws, it has changed nothing and keeps its contents. The
  /// exception is `Errc::io` from a `Sync::always` log, which comes after the change.
  bool commit();

  /// The number that the last `commit` gave the key, or 0 if it did not change that key.
  [[nodiscard]] Seq seq(std::string_view key) const;
  /// How many keys it names.
  [[nodiscard]] std::size_t size() const noexcept;
  void clear() noexcept;

 private:
  friend class Bus;
  explicit Transaction(const std::shared_ptr<detail::Context>& bus);

  Transaction& put_value(std::string_view key, const detail::TypeInfo* type,
                         const detail::Outgoing& value);
  Transaction& put_loan(std::string_view key, const detail::TypeInfo* type, Loan& loan);
  template <class T>
  Transaction& put_lent(std::string_view key, typename detail::Lender<T>::Type& loan) {
    return put_loan(key, detail::type_info<T>(), detail::Lender<T>::finish(loan));
  }

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace latchbus
