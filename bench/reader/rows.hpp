// The rows that measure `Reader::read`.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_reader_rows(Rows& rows);

}  // namespace bench
