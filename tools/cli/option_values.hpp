// Reads the values of options. A bad one is `std::invalid_argument`, before any bus is opened.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/options.hpp>
#include <latchbus/stream_options.hpp>

#include "import/options.hpp"
#include "recording/options.hpp"
#include "top/options.hpp"

namespace latchbus::tools::cli {

/// Words with commas between.
std::vector<std::string> parse_list(std::string_view text);
Kinds parse_kinds(std::string_view text);

std::size_t parse_history(std::string_view text);
Duration parse_time_to_live(std::string_view text);

/// Gives the text back, if it is a filter.
std::string parse_filter(std::string_view text);

Sync parse_sync(std::string_view text);
/// `oldest`, `end`, an offset, a date and time, or a time ago such as `10m`.
From parse_place(std::string_view text);
std::uint32_t parse_deliveries(std::string_view text);
double parse_speed(std::string_view text);
/// Gives the text back, if a key may begin with it.
std::string parse_prefix(std::string_view text);

mcap::Compression parse_compression(std::string_view text);
std::size_t parse_split_size(std::string_view text);
Duration parse_split_time(std::string_view text);
/// Seconds from a recording's start, or a date and time.
recording::Moment parse_moment(std::string_view text);

FileFormat parse_file_format(std::string_view text);
char parse_delimiter(std::string_view text);
char parse_decimal_mark(std::string_view text);

KeyOrder parse_key_order(std::string_view text);
Duration parse_interval(std::string_view text);
Duration parse_bench_duration(std::string_view text);

}  // namespace latchbus::tools::cli
