#include "mqtt/keys/index_writer.hpp"

#include <utility>

#include "common/text.hpp"

namespace latchbus::mqtt {

void IndexWriter::give_up(const std::string& cause) {
  enabled_ = false;
  health_.limit("cannot keep an index under " + tools::quote(index_.root_topic()) + ": " + cause +
                ". What bridges miss while they are away may stay missed");
}

bool IndexWriter::is_written() const {
  return !enabled_ || (index_.is_flushed() && in_flight_ == 0);
}

void IndexWriter::tick() {
  if (!enabled_ || in_flight_ != 0) return;
  if (!index_.root_text().empty() && std::exchange(root_is_due_, false)) {
    peers_.send(kTakers, "root", tools::JsonObject().json("root", index_.root_text()));
  }
  if (Clock::now() - flushed_at_ >= options_.index_interval) flush();
}

void IndexWriter::flush() {
  if (!enabled_ || index_.is_flushed()) return;
  flushed_at_ = Clock::now();
  root_is_due_ = true;
  for (Packet& packet : index_.flush(connection_.limits().packet_bytes)) {
    ++in_flight_;
    connection_.publish(std::move(packet), [this](const Refusal& refusal) {
      --in_flight_;
      if (!refusal || !enabled_) return;
      if (refusal.may_pass) throw LinkError("cannot write the index: " + refusal.cause);
      give_up(refusal.cause);
      index_.reset({});  // So that the next connection trusts none of it.
    });
  }
}

void IndexWriter::handle(const Control& control) {
  if (!enabled_) return;
  if (control.kind == "hello") {
    root_is_due_ |= overlap(control.texts("filters"), options_.topics_of(options_.out));
  } else if (control.kind == "ask-page") {
    const PageNumber page = control.number("page");
    if (const std::optional<std::string> entries = index_.page_text(page)) {
      peers_.send(control.from, "page",
                  tools::JsonObject().number("page", page).json("entries", *entries));
    } else {
      root_is_due_ = true;
    }
  }
}

}  // namespace latchbus::mqtt
