latchbus_add_test(storm OPTIMISED ledger.cpp store_storm_test.cpp storm_test.cpp
  transaction_storm_test.cpp worker.cpp)
