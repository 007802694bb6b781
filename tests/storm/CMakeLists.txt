latchbus_add_test(storm ledger.cpp store_storm_test.cpp storm_test.cpp worker.cpp)
