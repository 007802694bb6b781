// One key's commit, with lock take-over and repair, beside a reader that takes no lock.
//
// Mirrors  commit, lock_key, contend_for, repair_key          bus/src/publish/commit.cpp
//          reap, release_orphaned_writers                     bus/src/maintenance/maintenance.cpp
//          read_last                                          bus/src/read/value_builder.hpp
//          find_version                                       bus/src/api/versions.cpp
//          Key::read, stage, commit, is_current               store/src/keys/key.hpp
//          HistoryWriter::add, evict, owns, repair,
//          HistoryReader::read, keeps                         store/src/keys/history.cpp
//
// Checks   A reader gets the whole of one version, no older than any publish that had returned.
//          No two commits share a number. Once all is quiet the lock is free, the last version has
//          been announced, and the key owns exactly the blocks of the versions that it keeps.
//
// Abstracts
// - Memory is sequentially consistent, so fences do not appear.
// - A version is two words, a tag and a block. Values are of the `copied` form, whose blocks are
//   reused at once, and that is the harder case for a reader.
// - The heap is a state for each block. A dead writer's `taken` blocks are freed as it dies;
//   reclamation.pml has the real steps.
// - `announce` and the push are one store; ring.pml and doorbell.pml have the real steps.
// - The lock is never biased; see bias.pml.
// - Writer slots are not reused.
// - The key is never dropped, and its history never changes depth.

#ifndef WRITERS
#define WRITERS 2
#endif
#ifndef PUBLISHES
#define PUBLISHES 1  // By each writer.
#endif
#ifndef BYSTANDERS
#define BYSTANDERS 0  // Participants that only run maintenance passes.
#endif
#ifndef READS
#define READS 1
#endif
#ifndef DEPTH
#define DEPTH 1  // Versions kept. Above 1 there is a history ring.
#endif

#define MORTALS (WRITERS + BYSTANDERS)
#define CRASHES (MORTALS - 1)
#include "crashes.pml"

#define LAST_SEQ (WRITERS * PUBLISHES + 1)
#define BLOCKS (WRITERS + DEPTH + 1)
#define entry_for(number) ((number) % (DEPTH + 1))
#define slot_for(number) ((number) % 2)

// A block's state is one of these, or the participant that has taken it.
#define FREE 0
#define OF_KEY 255

byte block_state[BLOCKS];
byte block_bytes[BLOCKS];
byte block_seq[BLOCKS];

byte lock;
byte seq;
byte version_tag[2];
byte version_block[2];
byte history_seq[DEPTH + 1];
byte history_block[DEPTH + 1];
byte announced;
bool noted[MORTALS + 1];  // WriterSlot::key
bool slot_freed[MORTALS + 1];

// What really happened, for the assertions alone.
byte committed_tag[LAST_SEQ + 1];
byte returned;

#define in_history(block) \
  (DEPTH > 1 && history_seq[entry_for(block_seq[block])] == block_seq[block] && \
   history_block[entry_for(block_seq[block])] == block)
#define owns(block) \
  (block_seq[block] == seq -> version_block[slot_for(seq)] == block : in_history(block))

inline repair_key() {
#ifndef WITHOUT_ANNOUNCING_IN_REPAIR
  announced = seq;
#endif
#if DEPTH > 1 && !defined(WITHOUT_CLEARING_THE_SPARE_ENTRY)
  history_seq[entry_for(seq + 1)] = 0;
#endif
#ifndef WITHOUT_RETIRING_ORPHANS
  do
  :: atomic {
       index < BLOCKS ->
       if
       :: block_state[index] == OF_KEY && !owns(index) -> block_state[index] = FREE
       :: else
       fi;
       index++
     }
  :: atomic { index == BLOCKS -> index = 0 }; break
  od;
#endif
  lock = 0
}

#ifdef WITHOUT_PROOF_OF_DEATH
#define may_take_over(holder) true
#else
#define may_take_over(holder) gone[holder]
#endif

// Leaves `lock == self`, unless a living participant has the lock.
inline lock_key() {
#ifndef WITHOUT_NOTING_BEFORE_LOCKING
  noted[self] = true;
#endif
  do
  :: atomic { lock == 0 -> lock = self }; break
  :: lock != 0 && !may_take_over(lock) -> break
  :: atomic { lock != 0 && may_take_over(lock) -> holder = lock }
     if
#ifdef WITHOUT_COMPARING_IN_TAKE_OVER
     :: atomic { lock = self; holder = 0 }; repair_key()
#else
     :: atomic { lock == holder -> lock = self; holder = 0 }; repair_key()
     :: atomic { lock != holder -> holder = 0 }
#endif
     fi
  od;
#ifdef WITHOUT_NOTING_BEFORE_LOCKING
  noted[self] = true;
#endif
}

#define own_tag (self * PUBLISHES + published)

inline stage() {
  version_tag[slot_for(next)] = own_tag;
  version_block[slot_for(next)] = block
}

inline commit() {
  atomic {
    assert(next == seq + 1);
    seq = next;
    committed_tag[next] = own_tag
  }
}

inline publish() {
  atomic {
    do
    :: block_state[block] != FREE -> block++
    :: else -> break
    od;
    block_state[block] = self
  }
  block_bytes[block] = own_tag;

  do
  :: lock_key();
     if
     :: lock == self -> break
     :: lock != self && (lock == 0 || gone[lock])  // RetryPolicy::allows_retry
     fi
  od;

  atomic { next = seq + 1; block_seq[block] = next }
  block_state[block] = OF_KEY;
#if DEPTH > 1
  history_block[entry_for(next)] = block;
  history_seq[entry_for(next)] = next;
#endif
#ifdef WITHOUT_STAGING_BEFORE_COMMIT
  commit();
  stage();
#else
  stage();
  commit();
#endif
  announced = next;
#if DEPTH > 1
  if
  :: atomic { history_seq[entry_for(next + 1)] != 0 -> history_seq[entry_for(next + 1)] = 0 }
     block_state[history_block[entry_for(next + 1)]] = FREE
  :: else
  fi;
#else
  block_state[version_block[slot_for(next - 1)]] = FREE;
#endif
  atomic { lock = 0; returned = next; published++; next = 0; block = 0 }
}

#define is_orphaned(slot) (gone[slot] && !slot_freed[slot])

inline reap() {
  atomic { unburied != 0 -> dead = unburied }
  do
  :: atomic { owner < MORTALS && !is_orphaned(owner + 1) -> owner++ }
  :: atomic { owner < MORTALS && is_orphaned(owner + 1) -> owner++ }
     if
     :: noted[owner] && lock == owner ->
        lock_key();
        if
        :: atomic { lock == self -> lock = 0 }
        :: else
        fi
     :: else
     fi;
     atomic { slot_freed[owner] = true; noted[owner] = false }
  :: atomic { owner == MORTALS -> unburied = unburied & ~dead; dead = 0; owner = 0 }; break
  od
}

proctype participant(byte self) {
  byte published, next, block, holder, index, dead, owner;
  {
    do
    :: self <= WRITERS && published < PUBLISHES -> publish()
    :: else -> break
    od;
end_maintaining:
    do
    :: reap()
    od
  } unless {
    atomic {
      is_killed(self) ->
      record_death(self);
      for (index : 0 .. BLOCKS - 1) {
        if
        :: block_state[index] == self -> block_state[index] = FREE
        :: else
        fi
      }
      published = 0; next = 0; block = 0; holder = 0; index = 0; dead = 0; owner = 0
    }
  }
}

#ifdef WITHOUT_CONFIRMING_THE_VERSION
#define version_is_confirmed true
#else
#define version_is_confirmed (seq == seen)
#endif
#ifdef WITHOUT_CONFIRMING_THE_BYTES
#define bytes_are_confirmed true
#else
#define bytes_are_confirmed (seq == seen)
#endif
#define history_keeps(number) (history_seq[entry_for(number)] == number)

// Every choice here has an `else`, so no state of a writer can hold it up.
proctype reader() {
  byte reads, least, seen, tag, block, bytes;
  do
  :: atomic { reads < READS -> least = (returned > least -> returned : least) }
     do
     :: atomic { seen = seq; tag = 0; block = 0; bytes = 0 }
        tag = version_tag[slot_for(seen)];
        block = version_block[slot_for(seen)];
        if
        :: version_is_confirmed ->
           // An embedded value would be complete here.
           atomic {
             assert(tag == committed_tag[seen] && seen >= least);
             bytes = block_bytes[block]
           }
           if
           :: bytes_are_confirmed -> break
           :: else
           fi
        :: else
        fi
     od;
     atomic { assert(bytes == tag); least = seen; reads++; seen--; tag = 0; block = 0; bytes = 0 }
#if DEPTH > 1
     if
     :: seen != 0 && history_keeps(seen) ->
        block = history_block[entry_for(seen)];
        bytes = block_bytes[block];
        if
        :: history_keeps(seen) -> assert(bytes == committed_tag[seen])
        :: else
        fi
     :: else
     fi
#endif
  :: else -> break
  od
}

init {
  byte index, owned;
  atomic {
    // The key starts with a value, so that the first publish already replaces one.
    seq = 1; announced = 1; returned = 1;
    version_tag[slot_for(1)] = 255; committed_tag[1] = 255;
    block_state[0] = OF_KEY; block_bytes[0] = 255; block_seq[0] = 1;
    history_seq[entry_for(1)] = 1;
    for (index : 1 .. MORTALS) { run participant(index) }
    run reader()
  }

  timeout ->
  atomic {
    assert(lock == 0);
    assert(announced == seq);
    assert(block_state[version_block[slot_for(seq)]] == OF_KEY);
    for (index : 0 .. BLOCKS - 1) { owned = owned + (block_state[index] != FREE) }
    assert(owned == (seq < DEPTH -> seq : DEPTH))
  }
}
