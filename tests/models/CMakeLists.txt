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

set(suite TransactionModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/transaction.pml)
holds(beside_a_reader "WRITERS=1 COMMITS=2 BYSTANDERS=1" "COMMITS=1")
holds(when_the_repairer_dies "BYSTANDERS=1 READS=0" "BYSTANDERS=1 READS=0 COMMITS=2")
fails_without("WRITERS=1 COMMITS=2 BYSTANDERS=1"
  TYING_THE_KEYS STAGING_ALL_FIRST THE_SECOND_PASS LOOKING_AT_THE_TIE_AGAIN ROLLING_FORWARD
  HOLDING_THE_FRAMES PUSHING_IN_REPAIR)
fails_without("BYSTANDERS=1 READS=0" TAKING_OVER_THE_SLOT)

set(suite BiasModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/bias.pml)
holds(against_a_joiner "JOINER=1" "JOINER=1 PUBLISHES=5")
holds(against_a_sleeper "SLEEPER=1" "SLEEPER=1 PUBLISHES=5")
holds(against_a_rival "RIVAL=1" "RIVAL=1 PUBLISHES=5")
holds(against_two_revokers "JOINER=1 RIVAL=1 PUBLISHES=2" "SLEEPER=1 RIVAL=1")
fails_without("JOINER=1"
  THE_BARRIER_TO_JOIN FENCING_THE_GRANT CONFIRMING_THE_FAN_OUT FENCING_WITH_NO_BIAS)
fails_without("SLEEPER=1" THE_BARRIER_TO_PARK LOOKING_AT_THE_BIAS_AGAIN)
fails_without("RIVAL=1" THE_BARRIER_TO_LOCK WAITING_WHILE_IT_IS_BUSY)

set(suite RingModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/ring.pml)
holds(when_frames_are_lost "KEYS=2" "KEYS=2 PUBLISHES=4")
holds(when_the_ring_is_shorter_than_the_depth "DEPTH=4 PUBLISHES=4" "DEPTH=6 PUBLISHES=6 TERMS=3")
holds(when_batches_lap "TERMS=3 BATCH=2 DEPTH=2" "TERMS=3 BATCH=3 DEPTH=2 PUBLISHES=4")
holds(with_a_filter "FILTER=1" "FILTER=1 KEYS=2 TERMS=3")
holds(under_back_pressure "BACKPRESSURE=1 BATCH=2 DEPTH=3"
  "BACKPRESSURE=1 BATCH=3 DEPTH=4 KEYS=2 TERMS=3")
holds(with_a_filter_under_back_pressure "BACKPRESSURE=1 FILTER=1" "BACKPRESSURE=1 FILTER=1 KEYS=2")
fails_without("KEYS=2"
  THE_HAZARD_POINTER RECOVERING_WHAT_WAS_LAPPED TELLING_OF_A_LOSS NOTING_THE_STAGED_FRAME
  PUSHING_IN_REPAIR DROPPING_REPEATS)
fails_without("DEPTH=4 PUBLISHES=4" VALIDATING_THE_TERM)
fails_without("FILTER=1" UNDOING_THE_VERDICT DISCOUNTING_THE_WITHHELD)
fails_without("BACKPRESSURE=1 BATCH=2 DEPTH=3"
  KEEPING_UNREAD_TERMS FINISHING_FOR_THE_DEAD WAITING_FOR_THE_FRAME)
fails_without("BACKPRESSURE=1 FILTER=1" TAKING_OLDER_FRAMES_FIRST)

set(suite DoorbellModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/doorbell.pml)
holds(through_the_futex "PUBLISHES=3" "PUBLISHES=6")
holds(through_the_fifo "FIFO=1 PUBLISHES=3" "FIFO=1 WRITERS=2")
holds(from_two_writers "WRITERS=2 PUBLISHES=3 CRASHES=0" "WRITERS=2 PUBLISHES=4 CRASHES=0")
holds(when_one_of_two_dies "WRITERS=2" "WRITERS=2 PUBLISHES=3")
fails_without("PUBLISHES=3"
  CANCELLING_THE_PARKING RAISING_THE_ATTENTION_LAST LOOKING_AFTER_PARKING LOOKING_AFTER_ARMING
  MOVING_THE_FUTEX ATTENDING_IN_REPAIR ASKING_FOR_A_SEARCH WAKING_AFTER_A_DEATH)
fails_without("WRITERS=2 PUBLISHES=3 CRASHES=0" MERGING_AGAIN)
fails_without("FIFO=1" DRAINING_FIRST)

set(suite ReclamationModel)
set(model ${CMAKE_CURRENT_SOURCE_DIR}/reclamation.pml)
holds(against_a_reader "DEPTH=0 PUBLISHES=3" "DEPTH=0 CRASHES=2")
holds(as_blocks_are_reused "DEPTH=0 CRASHES=0" "CRASHES=0 PUBLISHES=3 DEPTH=1")
holds(against_a_queue "READS=0 PUBLISHES=2" "READS=0 PUBLISHES=2 CRASHES=3")
holds(beyond_the_depth "READS=0 MAINTAINERS=0 DEPTH=1"
  "READS=0 MAINTAINERS=0 BLOCKS=3 PUBLISHES=6")
fails_without("DEPTH=0 PUBLISHES=3"
  CONFIRMING_THE_HAZARD_POINTER IGNORING_DEAD_HOLDERS RETIRING_WHAT_THE_DEAD_TOOK
  CHECKING_WHAT_THE_DEAD_TOOK)
fails_without("DEPTH=0 CRASHES=0" TAKING_BEFORE_CHECKING)
fails_without("READS=0 PUBLISHES=2"
  LOOKING_IN_QUEUES PROTECTING_BEFORE_ADVANCING CLOSING_DEAD_SUBSCRIBERS TIDYING_IN_THE_SWEEP)
fails_without("READS=0 MAINTAINERS=0 DEPTH=1" CONFIRMING_THE_SEAL BREAKING_THE_SEAL_FIRST)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS models TIMEOUT 600 SKIP_RETURN_CODE 77)
