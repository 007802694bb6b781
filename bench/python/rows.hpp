#pragma once

#include "support/rows.hpp"

namespace bench {

void add_python_rows(Rows& rows);

}  // namespace bench
