// The reuse of blocks that are read in place, against hazard pointers, frames and the reaper.
//
// Mirrors  Heap::reclaim, is_in_use, retire, tidy_chunk,
//          tidy, sweep, retire_orphans                        store/src/heap/heap.hpp, .cpp
//          HazardPointers::take, release, anyone_holds        store/src/heap/hazard_pointers.cpp
//          Recycler::allocate                                 bus/src/channel/writers.hpp
//          QueuedValues::is_queued, disown                    bus/src/channel/backlog.cpp
//          commit, repair_key                                 bus/src/publish/commit.cpp
//          read_last                                          bus/src/read/value_builder.hpp
//          Receiver::take_frame                               bus/src/subscribe/receiver_steps.cpp
//          maintain, reap, clean_up_after_the_gone            bus/src/maintenance/maintenance.cpp
//
// Checks   A value's bytes stay as they were for as long as it is held. A subscriber that is open
//          loses no value that is within its depth. Once everyone has finished or died, one
//          maintenance pass leaves every block free but the key's current one.
//
// Abstracts
// - Memory is sequentially consistent, so fences do not appear.
// - There is one key, one writer and one slab, which is never dissolved and has one offer. Runs of
//   chunks, and the `idle` blocks that nobody holds, do not appear.
// - Committing and reading the key are one step each; see key_commit.pml.
// - A participant has one hazard pointer. A version's time is its number, and so is its seal.
// - A frame is written in one step and never overwritten, and none is skipped; see ring.pml.
// - The subscriber is suspended at any moment, for no reason.

#ifndef PUBLISHES
#define PUBLISHES 4
#endif
#ifndef BLOCKS
#define BLOCKS 2
#endif
#ifndef READS
#define READS 1
#endif
#ifndef DEPTH
#define DEPTH 2  // Of the subscriber's queue. With 0 there is no subscriber.
#endif
#ifndef MAINTAINERS
#define MAINTAINERS 1  // Participants that run maintenance passes while the others work.
#endif
#ifndef CRASHES
#define CRASHES 1
#endif

#define WRITER 1
#define READER 2
#define SUBSCRIBER 3
#define MORTALS (3 + MAINTAINERS)
#define SURVIVOR (MORTALS + 1)
#include "crashes.pml"

// A block's state is one of these, or the participant that has taken it. Blocks count from 1.
#define FREE 0
#define OF_KEY 254
#define RETIRED 255
#define is_taken_by_the_dead(state) (state != FREE && state <= MORTALS && gone[state])

byte block_state[BLOCKS + 1];
byte block_bytes[BLOCKS + 1];
byte block_time[BLOCKS + 1];
byte block_seal[BLOCKS + 1];
bool offered;  // kOffersUntidiness

byte key_lock;
byte key_seq;
byte key_block;  // 0 while the key has no value.

byte hazard[SUBSCRIBER + 1];

bool is_open = DEPTH > 0;
byte taken;
byte count;
byte frame_block[PUBLISHES + 1];  // By the version's number.

#define is_within_depth(number) (count - number < DEPTH)

byte finished;  // A bit for each participant that has nothing more to do.

// The heap ----------------------------------------------------------------------------------------

// The scratch variables of the steps below.
#define HEAP_VARIABLES \
  byte block, dead; bool in_use, reclaimed

inline forget_variables() {
  block = 0; dead = 0; in_use = false; reclaimed = false
}

inline is_queued() {
#if DEPTH > 0 && !defined(WITHOUT_LOOKING_IN_QUEUES)
  if
  :: block_seal[block] != 0 && is_open && taken < block_time[block] ->
     in_use = block_time[block] <= count && is_within_depth(block_time[block])
  :: else
  fi
#else
  skip
#endif
}

#ifdef WITHOUT_IGNORING_DEAD_HOLDERS
#define holds(holder) (hazard[holder] == block)
#else
#define holds(holder) (hazard[holder] == block && !gone[holder])
#endif

inline anyone_holds() {
#if READS > 0
  in_use = in_use || holds(READER);
#endif
#if DEPTH > 0
  in_use = in_use || holds(SUBSCRIBER);
#endif
}

// Leaves the answer in `in_use`, which starts false.
inline is_in_use() {
  is_queued();
  anyone_holds()
}

// The same, but if the answer is no then no subscriber can start to use it.
inline disown_unless_in_use() {
  is_queued();
  if
  :: !in_use ->
#ifdef WITHOUT_BREAKING_THE_SEAL_FIRST
     anyone_holds();
     block_seal[block] = 0
#else
     block_seal[block] = 0;
     anyone_holds()
#endif
  :: else
  fi
}

inline retire(retiring) {
  block_state[retiring] = RETIRED;
  offered = true
}

// Leaves the answer in `reclaimed`, which starts false.
inline reclaim() {
#ifdef WITHOUT_TAKING_BEFORE_CHECKING
  disown_unless_in_use();
  if
  :: atomic {
       !in_use && block_state[block] == RETIRED ->
       block_state[block] = self;
       reclaimed = true
     }
  :: else -> in_use = false
  fi
#else
  if
  :: atomic { block_state[block] == RETIRED -> block_state[block] = self }
     disown_unless_in_use();
     if
     :: atomic { in_use -> in_use = false }; retire(block)
     :: atomic { !in_use -> reclaimed = true }
     fi
  :: else
  fi
#endif
}

// The bytes are spoilt at once, as any other allocation might do.
inline free_if_reclaimed() {
  atomic {
    reclaimed ->
    block_state[block] = FREE;
    block_bytes[block] = 0; block_time[block] = 0;
    reclaimed = false
  }
  offered = true
}

inline tidy_chunk() {
  offered = false;
  do
  :: atomic { block < BLOCKS && block_state[block + 1] != RETIRED -> block++ }
  :: atomic { block < BLOCKS && block_state[block + 1] == RETIRED -> block++ }
     is_in_use();
     if
     :: atomic { in_use -> in_use = false; offered = true }
     :: else ->
        reclaim();
        if
        :: free_if_reclaimed()
        :: else
        fi
     fi
  :: atomic { block == BLOCKS -> block = 0 }; break
  od
}

inline sweep() {
  do
  :: atomic {
       block < BLOCKS ->
       block++;
       if
       :: is_taken_by_the_dead(block_state[block]) ->
#if defined(WITHOUT_RETIRING_WHAT_THE_DEAD_TOOK)
          skip
#elif defined(WITHOUT_CHECKING_WHAT_THE_DEAD_TOOK)
          block_state[block] = FREE; block_bytes[block] = 0
#else
          block_state[block] = RETIRED
#endif
       :: else
       fi
     }
  :: atomic { block == BLOCKS -> block = 0 }; break
  od;
#ifndef WITHOUT_TIDYING_IN_THE_SWEEP
  tidy_chunk()
#endif
}

inline repair_key() {
  do
  :: atomic { block < BLOCKS -> block++ }
     if
     :: atomic { block_state[block] == OF_KEY && block != key_block -> block_state[block] = self }
        retire(block)
     :: else
     fi
  :: atomic { block == BLOCKS -> block = 0; key_lock = 0 }; break
  od
}

inline maintain() {
  if
  :: atomic { unburied != 0 -> dead = unburied }
#ifndef WITHOUT_CLOSING_DEAD_SUBSCRIBERS
     is_open = is_open && !gone[SUBSCRIBER];
#endif
     if
     :: atomic { is_taken_by_the_dead(key_lock) -> key_lock = self }; repair_key()
     :: else
     fi;
     sweep();
     atomic { unburied = unburied & ~dead; dead = 0 }
  :: else
  fi;
  if
  :: offered -> tidy_chunk()
  :: else
  fi
}

// The participants --------------------------------------------------------------------------------

#define have_finished(last) ((finished | 1) % bit_of(last + 1) == bit_of(last + 1) - 1)

inline finish() {
  finished = finished | bit_of(self)
}

active proctype writer() {
  byte self = WRITER;
  byte replaced;
  HEAP_VARIABLES;
  {
    do
    :: key_seq < PUBLISHES ->
       // Any block may be among the recycler's hints. A full bus is tried again.
       atomic { select (block : 1 .. BLOCKS) }
       if
       :: atomic { block_state[block] == FREE -> block_state[block] = self; reclaimed = true }
       :: else -> reclaim()
       fi;
       if
       :: atomic { reclaimed -> reclaimed = false; block_bytes[block] = key_seq + 1 }
          atomic {
            key_lock = self;
            block_time[block] = key_seq + 1;
            block_seal[block] = key_seq + 1
          }
          block_state[block] = OF_KEY;
          atomic { replaced = key_block; key_block = block; key_seq++ }
#if DEPTH > 0
          atomic { count++; frame_block[count] = block }
#endif
          if
          :: replaced != 0 -> retire(replaced)
          :: else
          fi;
          atomic { key_lock = 0; replaced = 0; block = 0 }
       :: atomic { !reclaimed -> block = 0 }
       fi
    :: else -> break
    od
  } unless {
    atomic { is_killed(self) -> record_death(self); replaced = 0; forget_variables() }
  }
  finish()
}

#ifdef WITHOUT_CONFIRMING_THE_HAZARD_POINTER
#define is_current(number) true
#else
#define is_current(number) (key_seq == number)
#endif

// The check is made with the release, and the search puts that off until every possible moment.
inline use_and_release() {
  atomic { assert(block_bytes[block] == seq); hazard[self] = 0; block = 0; seq = 0 }
}

active proctype reader() {
  byte self = READER;
  byte reads, block, seq;
  {
    do
    :: atomic { reads < READS && key_block != 0 -> reads++; seq = key_seq; block = key_block }
       hazard[self] = block;
       if
       :: is_current(seq) -> use_and_release()
       :: else -> atomic { hazard[self] = 0; block = 0; seq = 0 }
       fi
    :: else -> break
    od
  } unless {
    atomic { is_killed(self) -> record_death(self); reads = 0; block = 0; seq = 0 }
  }
  finish()
}

#ifdef WITHOUT_CONFIRMING_THE_SEAL
#define is_still_there true
#else
#define is_still_there (block_seal[block] == seq)
#endif
#define is_ready (taken < count)

active proctype subscriber() {
  byte self = SUBSCRIBER;
  byte block, seq;
  {
    do
    :: atomic { is_open && is_ready -> seq = taken + 1; block = frame_block[seq] }
#ifdef WITHOUT_PROTECTING_BEFORE_ADVANCING
       taken = seq;
#endif
       hazard[self] = block;
       if
       :: is_still_there -> taken = seq; use_and_release()
       :: else ->
          atomic {
            assert(!is_open || !is_within_depth(seq));
            taken = seq; hazard[self] = 0; block = 0; seq = 0
          }
       fi
    :: !is_open || (!is_ready && (finished & bit_of(WRITER)) != 0) -> break
    od
  } unless {
    atomic { is_killed(self) -> record_death(self); block = 0; seq = 0 }
  }
  finish()
}

// Stands for any other writer that replaces the value that a dead one left.
inline expire_key() {
  atomic { gone[WRITER] && key_lock == 0 && key_block != 0 -> key_lock = self }
  atomic { block = key_block; key_block = 0; key_seq++ }
  retire(block);
  atomic { key_lock = 0; block = 0 }
}

proctype maintainer(byte self) {
  HEAP_VARIABLES;
  {
    do
    :: maintain()
    :: is_open = false  // Collector::subscribers_let_go
    :: expire_key()
    :: have_finished(SUBSCRIBER) -> break
    od
  } unless {
    atomic { is_killed(self) -> record_death(self); forget_variables() }
  }
  finish()
}

init {
  byte self = SURVIVOR;
  HEAP_VARIABLES;
  atomic {
    for (block : SUBSCRIBER + 1 .. MORTALS) { run maintainer(block) }
    block = 0
  }

  have_finished(MORTALS) ->
  atomic {
    maintain();
    for (block : 1 .. BLOCKS) {
      assert(block_state[block] == (block == key_block -> OF_KEY : FREE))
    }
  }
}
