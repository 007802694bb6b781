// simdjson refuses a whole document for one value that it cannot hold, and common writers give such
// values: NaN, Infinity, an integer past 64 bits, half a surrogate pair, bytes that are not UTF-8.
// One member must not hide the others from a filter. So a document that was refused is copied with
// a placeholder for each such value, and parsed again. A clean document never comes here.
#pragma once

#include <simdjson.h>

#include <string>
#include <string_view>
#include <vector>

#include "filter/point.hpp"

namespace latchbus::detail {

class JsonRepair {
 public:
  /// Makes the copy. Faults of syntax stay in it, for the second parse to find.
  void rewrite(std::string_view text, std::string& copy);

  /// The value that a string of the copy stands for. It lasts until the next `rewrite`.
  [[nodiscard]] PointView value_of(std::string_view text) const;

 private:
  void add_token(std::string_view token, std::string& copy);
  [[nodiscard]] std::string bytes_of(std::string_view quoted);
  simdjson::simdjson_result<simdjson::dom::element> parse_alone(std::string_view token);

  std::vector<Point> replaced_;
  simdjson::dom::parser parser_;
  std::string padded_;
};

}  // namespace latchbus::detail
