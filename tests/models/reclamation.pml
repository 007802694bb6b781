// The reuse of blocks that are read in place, against holds, queue entries and the reaper.
//
// Mirrors  Heap::reclaim, is_in_use, retire, tidy_chunk,
//          tidy, sweep, retire_orphans                        store/src/heap.cpp
//          HazardPointers::take, release, anyone_holds                 store/src/hazards.cpp
//          Recycler::allocate, commit, repair_key             bus/src/writers.cpp, commit.cpp
//          LaneWriter::push, QueueSearch, LaneView::names     bus/src/lane.hpp, lane.cpp
//          read_last                                          bus/src/value_builder.hpp
//          Receiver::take_entry                               bus/src/receiver.cpp
//          maintain, reap, clean_up_after_the_gone            bus/src/housekeeping.cpp
//
// Checks   A value's bytes stay as they were for as long as it is held. Once everyone has finished
//          or died, one maintenance pass leaves every block free but the key's current one.
//
// Abstracts
// - Memory is sequentially consistent, so fences do not appear.
// - There is one key, one writer and one slab, which is never dissolved and has one offer. Runs of
//   chunks, and the `idle` blocks that nobody holds, do not appear.
// - Committing and reading the key are one step each; see key_commit.pml.
// - A hold table is one slot. A version's time is its number.
// - An update that finds the lane full is dropped: taking it from the key is what the reader does.
// - Lanes are too short for the search in `names` to be overtaken by the writer.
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
#define DEPTH 1  // Of the subscriber's lane. With 0 there is no subscriber.
#endif
#ifndef PATROLS
#define PATROLS 1  // Participants that maintenance pass while the others work.
#endif
#ifndef CRASHES
#define CRASHES 1
#endif

#define WRITER 1
#define READER 2
#define SUBSCRIBER 3
#define MORTALS (3 + PATROLS)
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
bool block_queued_for[BLOCKS + 1];
bool offered;  // kOffersUntidiness

byte key_lock;
byte key_seq;
byte key_block;  // 0 while the key has no value.

byte hold[SUBSCRIBER + 1];

#define ENTRIES (DEPTH > 0 -> DEPTH : 1)
#define at(position) ((position) % ENTRIES)
bool is_open = DEPTH > 0;
byte head;
byte tail;
byte entry_mark[DEPTH + 1];
byte entry_time[DEPTH + 1];
byte entry_block[DEPTH + 1];

byte finished;  // A bit for each participant that has nothing more to do.

// The heap ----------------------------------------------------------------------------------------

// The scratch variables of the steps below.
#define HEAP_VARIABLES \
  byte block, low, high, middle, seen_time, dead; bool in_use, reclaimed

inline forget_variables() {
  block = 0; low = 0; high = 0; middle = 0; seen_time = 0; dead = 0;
  in_use = false; reclaimed = false
}

inline is_queued() {
  if
  :: block_queued_for[block] && is_open ->
     low = head;
     high = tail;
     atomic {
#ifndef WITHOUT_COUNTING_THE_LAST_ENTRY
       high = high + (entry_mark[at(high)] == high + 1);
#endif
       high = (high < low + DEPTH -> high : low + DEPTH)
     }
     do
     :: atomic { low < high -> middle = low + (high - low) / 2; seen_time = entry_time[at(middle)] }
        atomic {
          if
          :: seen_time == block_time[block] ->
             in_use = in_use || entry_block[at(middle)] == block;
             high = low
          :: seen_time != block_time[block] && (middle < head || seen_time < block_time[block]) ->
             low = middle + 1
          :: else -> high = middle
          fi;
          middle = 0; seen_time = 0
        }
     :: atomic { low >= high -> low = 0; high = 0 }; break
     od
  :: else
  fi
}

#ifdef WITHOUT_IGNORING_DEAD_HOLDERS
#define holds(holder) (hold[holder] == block)
#else
#define holds(holder) (hold[holder] == block && !gone[holder])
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
#ifdef WITHOUT_LOOKING_IN_QUEUES_FIRST
  anyone_holds();
  is_queued()
#else
  is_queued();
  anyone_holds()
#endif
}

inline retire(retiring) {
  block_state[retiring] = RETIRED;
  offered = true
}

// Leaves the answer in `reclaimed`, which starts false.
inline reclaim() {
#ifdef WITHOUT_TAKING_BEFORE_CHECKING
  is_in_use();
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
     is_in_use();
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
    block_bytes[block] = 0; block_time[block] = 0; block_queued_for[block] = false;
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
            block_queued_for[block] = false
          }
          block_state[block] = OF_KEY;
          atomic { replaced = key_block; key_block = block; key_seq++ }
          if
          :: is_open && tail - head < DEPTH ->
             atomic { block_queued_for[block] = true; entry_time[at(tail)] = key_seq }
             entry_block[at(tail)] = block;
             entry_mark[at(tail)] = tail + 1;
             tail++
          :: else
          fi;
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

#ifdef WITHOUT_CONFIRMING_THE_HOLD
#define is_current(number) true
#else
#define is_current(number) (key_seq == number)
#endif

// The check is made with the release, and the search puts that off until every possible moment.
inline use_and_release() {
  atomic { assert(block_bytes[block] == seq); hold[self] = 0; block = 0; seq = 0 }
}

active proctype reader() {
  byte self = READER;
  byte reads, block, seq;
  {
    do
    :: atomic { reads < READS && key_block != 0 -> reads++; seq = key_seq; block = key_block }
       hold[self] = block;
       if
       :: is_current(seq) -> use_and_release()
       :: else -> atomic { hold[self] = 0; block = 0; seq = 0 }
       fi
    :: else -> break
    od
  } unless {
    atomic { is_killed(self) -> record_death(self); reads = 0; block = 0; seq = 0 }
  }
  finish()
}

#ifdef WITHOUT_CONFIRMING_IT_IS_OPEN
#define is_confirmed_open true
#else
#define is_confirmed_open is_open
#endif
#define is_ready (entry_mark[at(head)] == head + 1)

active proctype subscriber() {
  byte self = SUBSCRIBER;
  byte block, seq;
  {
    do
    :: atomic { is_open && is_ready -> block = entry_block[at(head)]; seq = entry_time[at(head)] }
#ifdef WITHOUT_HOLDING_BEFORE_POPPING
       head++;
#endif
       hold[self] = block;
       if
       :: is_confirmed_open ->
#ifndef WITHOUT_HOLDING_BEFORE_POPPING
          head++;
#endif
          use_and_release()
       :: else -> atomic { hold[self] = 0; block = 0; seq = 0 }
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

proctype patrol(byte self) {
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
    for (block : SUBSCRIBER + 1 .. MORTALS) { run patrol(block) }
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
