// The rows that write and read several keys at once.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_transaction_rows(Rows& rows);

}  // namespace bench
