latchbus_add_test(transaction
  counter_test.cpp
  group_test.cpp
  history_test.cpp
  marks_test.cpp
  stored_test.cpp
  transaction_test.cpp)
