// History and diffs.
#include "handles.hpp"
#include "options.hpp"
#include "report.hpp"

using namespace latchbus;
using namespace latchbus::c;

namespace {

latchbus_rule rule_for(Report& report, const Rule& rule) {
  return {report.text(rule.pattern),
          report.copy(latchbus_key_options{.struct_size = sizeof(latchbus_key_options),
                                           .history = rule.options.history.value_or(0),
                                           .ttl_ns = duration_field(rule.options.ttl)})};
}

latchbus_bytes bytes_for(Report& report, std::span<const std::byte> bytes) {
  return {report.text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}), bytes.size()};
}

latchbus_diff diff_for(Report& report, const Diff& diff) {
  const std::vector<Diff::Edit> edits = diff.edits();
  const auto edit_for = [](const Diff::Edit& edit) {
    return latchbus_edit{edit.base_offset, edit.removed, edit.target_offset, edit.inserted};
  };
  const latchbus_bytes encoded = bytes_for(report, diff.bytes());
  return {.data = encoded.data,
          .size = encoded.size,
          .base_hash = diff.base_hash(),
          .target_hash = diff.target_hash(),
          .edits = report.array(edits, edit_for),
          .edit_count = edits.size()};
}

}  // namespace

latchbus_status latchbus_configure(latchbus_bus* bus, const char* pattern,
                                   const latchbus_key_options* options) {
  return call([&] {
    const latchbus_key_options chosen = read_options(options);
    bus_of(bus).configure(
        text_of(pattern, "pattern"),
        {.history = size_option(chosen.history), .ttl = duration_option(chosen.ttl_ns, "ttl_ns")});
  });
}

latchbus_status latchbus_get_rules(const latchbus_bus* bus, const latchbus_rules** rules) {
  return create(rules, [&] {
    const std::vector<Rule> found = bus_of(bus).rules();
    Report report;
    return report.finish(latchbus_rules{report.pointers(found, rule_for), found.size()});
  });
}

latchbus_status latchbus_get_version(const latchbus_bus* bus, const char* key, uint64_t seq,
                                     latchbus_value* into) {
  return read_into(into, [&] { return bus_of(bus).get(text_of(key, "key"), seq); });
}

latchbus_status latchbus_get_version_state(const latchbus_bus* bus, const char* key, uint64_t seq,
                                           latchbus_version_state* state) {
  return call([&] {
    const VersionState found = bus_of(bus).version_state(text_of(key, "key"), seq);
    give(state, static_cast<latchbus_version_state>(found));
  });
}

latchbus_status latchbus_history(const latchbus_bus* bus, const char* key,
                                 const latchbus_seqs** seqs) {
  return create(seqs, [&] {
    const std::vector<Seq> kept = bus_of(bus).history(text_of(key, "key"));
    Report report;
    return report.finish(
        latchbus_seqs{report.array(kept, [](Seq seq) { return seq; }), kept.size()});
  });
}

latchbus_status latchbus_diff_versions(const latchbus_bus* bus, const char* key, uint64_t from,
                                       uint64_t to, const latchbus_diff** diff) {
  return create(diff, [&] {
    const std::optional<Diff> found = bus_of(bus).diff(text_of(key, "key"), from, to);
    return found ? report_of(*found, diff_for) : nullptr;
  });
}

latchbus_status latchbus_diff_between(const void* base, size_t base_size, const void* target,
                                      size_t target_size, const latchbus_diff** diff) {
  return create(diff, [&] {
    return report_of(Diff::between(bytes_of(base, base_size), bytes_of(target, target_size)),
                     diff_for);
  });
}

latchbus_status latchbus_diff_from_bytes(const void* data, size_t size,
                                         const latchbus_diff** diff) {
  return create(diff, [&] { return report_of(Diff::from_bytes(bytes_of(data, size)), diff_for); });
}

latchbus_status latchbus_diff_apply(const latchbus_diff* diff, const void* base, size_t size,
                                    const latchbus_bytes** target) {
  return create(target, [&] {
    const latchbus_diff& encoded = given(diff, "diff");
    return report_of(
        Diff::from_bytes(bytes_of(encoded.data, encoded.size)).apply(bytes_of(base, size)),
        bytes_for);
  });
}
