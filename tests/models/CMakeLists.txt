set(verify ${CMAKE_CURRENT_SOURCE_DIR}/verify.sh)

# These two apply to `model`, and name their tests after `suite`.
function(holds name bounds larger_bounds)
  add_test(NAME ${suite}.${name} COMMAND ${verify} holds ${model} ${bounds} ${larger_bounds})
endfunction()

# Each mutation takes one step out of the protocol. If nothing then goes wrong, either the step is
# not needed or the model cannot see what it is for. The bounds are within those of some `holds`,
# so that the mutation is what fails.
function(fails_without bounds)
  foreach(step IN LISTS ARGN)
    string(TOLOWER ${step} name)
    add_test(NAME ${suite}.fails_without_${name}
      COMMAND ${verify} fails ${model} "${bounds} WITHOUT_${step}")
  endforeach()
endfunction()

set(suite KeyCommitModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/key_commit.pml)
holds(beside_a_reader "PUBLISHES=1" "PUBLISHES=2 READS=2")
holds(with_history "DEPTH=2" "DEPTH=2 PUBLISHES=2")
holds(when_the_repairer_dies "BYSTANDERS=1 READS=0" "BYSTANDERS=1 DEPTH=2")
fails_without("PUBLISHES=1"
  STAGING_BEFORE_COMMIT CONFIRMING_THE_VERSION CONFIRMING_THE_BYTES PROOF_OF_DEATH
  NOTING_BEFORE_LOCKING ANNOUNCING_IN_REPAIR RETIRING_ORPHANS)
fails_without("DEPTH=2" CLEARING_THE_SPARE_ENTRY)
fails_without("BYSTANDERS=1 READS=0" COMPARING_IN_TAKE_OVER)

set(suite HandOffModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/hand_off.pml)
holds(through_the_futex "KEYS=2" "KEYS=2 PUBLISHES=4 DEPTH=2")
holds(through_the_fifo "FIFO=1 PUBLISHES=3" "FIFO=1 WRITERS=2 PUBLISHES=3")
holds(from_two_writers "WRITERS=2 CRASHES=0" "WRITERS=2 KEYS=2")
holds(of_the_latest_only "DEPTH=0 KEYS=2" "DEPTH=0 KEYS=2 PUBLISHES=4 CRASHES=2")
fails_without("PUBLISHES=2"
  MARKING_LAST TAKING_OVER_THE_LANE MARKING_BOTTOM_UP MARKING_IN_REPAIR DROPPING_REPEATS
  LOOKING_AFTER_ARMING MOVING_THE_FUTEX LEAVING_THE_FLAG_TO_THE_SLEEPER WAKING_AFTER_A_DEATH)
fails_without("DEPTH=0" CLEARING_TOP_DOWN)
fails_without("WRITERS=2 CRASHES=0" LOOKING_AGAIN)
fails_without("FIFO=1" DRAINING_FIRST)

set(suite ReclamationModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/reclamation.pml)
holds(against_a_reader "DEPTH=0 PUBLISHES=3" "DEPTH=0 CRASHES=2")
holds(as_blocks_are_reused "DEPTH=0 CRASHES=0" "CRASHES=0 PUBLISHES=3")
holds(against_a_queue "READS=0 PUBLISHES=2" "READS=0 PUBLISHES=2 CRASHES=3")
holds(as_the_queue_wraps "READS=0 PATROLS=0 DEPTH=2"
  "READS=0 PATROLS=0 DEPTH=2 BLOCKS=3 PUBLISHES=5")
fails_without("DEPTH=0 PUBLISHES=3"
  CONFIRMING_THE_HOLD IGNORING_DEAD_HOLDERS RETIRING_WHAT_THE_DEAD_TOOK CHECKING_WHAT_THE_DEAD_TOOK)
fails_without("DEPTH=0 CRASHES=0" TAKING_BEFORE_CHECKING)
fails_without("READS=0 PUBLISHES=2"
  HOLDING_BEFORE_POPPING CONFIRMING_IT_IS_OPEN CLOSING_DEAD_SUBSCRIBERS COUNTING_THE_LAST_ENTRY
  TIDYING_IN_THE_SWEEP)
fails_without("READS=0 PATROLS=0 DEPTH=2" LOOKING_IN_QUEUES_FIRST)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS models TIMEOUT 600 SKIP_RETURN_CODE 77)
