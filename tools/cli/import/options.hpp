// What `import` can be told about its input. Whatever is left empty is found from the input itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace latchbus::tools::cli {

enum class FileFormat : std::uint8_t { csv, json };

struct ImportOptions {
  std::optional<std::string> key_template;
  std::optional<FileFormat> format;
  std::string encoding;
  bool dry_run = false;
  bool skips_streamed = false;

  // For CSV.
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  std::vector<std::string> text_columns;
  std::vector<std::string> number_columns;
  bool keep_case = false;
};

}  // namespace latchbus::tools::cli
