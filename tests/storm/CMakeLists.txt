latchbus_add_test(storm ledger.cpp storm_test.cpp worker.cpp)
