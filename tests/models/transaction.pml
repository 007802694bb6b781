// Transactions on two keys, with repair, beside a reader of both and a subscriber to both.
//
// Mirrors  ChangeSet::lock_all, commit_locked                 bus/src/publish/transaction_commit.cpp
//          repair_transaction                                 bus/src/publish/transaction_repair.cpp
//          TransactionPush::push, release_all                 bus/src/publish/transaction_push.cpp
//          Key::last_seq, decided_seq, tie_to                 store/src/keys/key.hpp
//          read_together                                      bus/src/read/together.hpp
//          Inbox::is_held, next_in_transaction                bus/src/subscribe/inbox.cpp
//
// Checks   Both keys always have the same transaction's value, to a reader that takes no lock, and
//          that is no older than any commit that had returned. A subscriber that can take one frame
//          of a transaction can find the other. Once all is quiet the locks are free, the keys
//          agree, and the subscriber can have the last transaction.
//
// Abstracts
// - Memory is sequentially consistent, so fences do not appear.
// - A version is one word, which names its transaction. key_commit.pml has blocks and history.
// - A frame is one bit, and each key has a channel of its own. ring.pml and doorbell.pml have the
//   real steps.
// - A writer that meets a lock waits, or repairs, with no lock of its own.
// - Every transaction writes both keys, and no expectation fails.

#ifndef WRITERS
#define WRITERS 2
#endif
#ifndef COMMITS
#define COMMITS 1  // By each writer.
#endif
#ifndef BYSTANDERS
#define BYSTANDERS 0  // Participants that only run maintenance passes.
#endif
#ifndef READS
#define READS 1
#endif

#define MORTALS (WRITERS + BYSTANDERS)
#ifndef CRASHES
#define CRASHES (MORTALS - 1)
#endif
#include "crashes.pml"

#define UNDER_WAY 2
#define is_committed(word) ((word) % 2 == 1)
#define is_under_way(word) ((word) & UNDER_WAY)
#define cell_slot(key, number) (2 * (key) + (number) % 2)

// Keys. A lock and a tie both name a writer's slot, which has that writer's number.
byte lock[2];
byte seq[2];
byte tie[2];  // In the same word as `seq`.
byte version[4];

// Writers' slots.
byte owner[WRITERS + 1];
byte decision[WRITERS + 1];
byte time[WRITERS + 1];

// A bit for each transaction, in each key's channel.
byte written[2];
byte released[2];

// What really happened, for the assertions alone. The nth transaction makes version n.
byte returned;

#define is_orphaned(slot) (owner[slot] != 0 && gone[owner[slot]] && is_under_way(decision[slot]))

inline push(slot) {
  written[0] = written[0] | bit_of(time[slot]);
#ifdef WITHOUT_HOLDING_THE_FRAMES
  released[0] = released[0] | bit_of(time[slot]);
#endif
  written[1] = written[1] | bit_of(time[slot]);
  released[0] = released[0] | bit_of(time[slot]);
  released[1] = released[1] | bit_of(time[slot])
}

inline untie(key, slot) {
  if
  :: lock[key] == slot && tie[key] != 0 ->
#ifdef WITHOUT_ROLLING_FORWARD
    tie[key] = 0
#else
    d_step { seq[key] = seq[key] + decision[slot] % 2; tie[key] = 0 }
#endif
  :: else
  fi
}

inline unlock_all(slot) {
  if :: lock[0] == slot -> lock[0] = 0 :: else fi;
  if :: lock[1] == slot -> lock[1] = 0 :: else fi;
  decision[slot] = (decision[slot] | 3) + 1
}

// The guard of each option is the compare-exchange that takes over the slot.
#ifdef WITHOUT_TAKING_OVER_THE_SLOT
#define take_over(slot) is_orphaned(slot) -> orphan = slot
#else
#define take_over(slot) d_step { is_orphaned(slot) -> owner[slot] = self; orphan = slot }
#endif

inline repair() {
  untie(0, orphan);
  untie(1, orphan);
#ifndef WITHOUT_PUSHING_IN_REPAIR
  if
  :: is_committed(decision[orphan]) -> push(orphan)
  :: else
  fi;
#endif
  unlock_all(orphan);
  owner[orphan] = 0;
  orphan = 0
}

inline stage(key) {
  version[cell_slot(key, seq[key] + 1)] = time[self];
#ifndef WITHOUT_TYING_THE_KEYS
  tie[key] = self
#endif
}

inline commit() {
  time[self] = seq[0] + 1;
  stage(0);
#ifdef WITHOUT_STAGING_ALL_FIRST
  decision[self]++;
  stage(1);
#else
  stage(1);
  decision[self]++;
#endif
  d_step { seq[0]++; tie[0] = 0 };
  d_step { seq[1]++; tie[1] = 0 };
  push(self);
  unlock_all(self);
  d_step { if :: returned < time[self] -> returned = time[self] :: else fi; left-- }
}

proctype participant(byte self; byte left) {
  byte orphan;
  {
end_idle:
    do
    :: atomic { left > 0 && lock[0] == 0 -> decision[self] = decision[self] | UNDER_WAY };
      if
      :: d_step { lock[0] == 0 -> lock[0] = self };
        if
        :: d_step { lock[1] == 0 -> lock[1] = self }; commit()
        :: lock[1] != 0 -> unlock_all(self); decision[self] = decision[self] - 4;
          // Nothing was tied, so the count of transactions may stay, which keeps the model finite.
          lock[1] == 0 || is_orphaned(lock[1])
        fi
      :: lock[0] != 0 -> decision[self] = decision[self] - UNDER_WAY
      fi
    :: take_over(1); repair()
#if WRITERS > 1
    :: take_over(2); repair()
#endif
    od
  } unless { atomic { is_killed(self) -> record_death(self) } }
}

inline last_seq(key, into) {
  do
  :: d_step { into = seq[key]; tied = tie[key] };
    if
    :: tied == 0 -> break
    :: else ->
      decided = decision[tied];
      if
#ifdef WITHOUT_LOOKING_AT_THE_TIE_AGAIN
      :: true ->
#else
      :: seq[key] == into && tie[key] == tied ->
#endif
        if
        :: decision[tied] == decided -> into = into + decided % 2; break
        :: else
        fi
      :: else
      fi
    fi
  od;
  atomic { tied = 0; decided = 0 }
}

inline read_key(key) {
  last_seq(key, seen[key]);
  value[key] = version[cell_slot(key, seen[key])]
}

proctype reader() {
  byte seen[2], value[2], now, tied, decided, oldest;
  oldest = returned;
  do
  :: read_key(0);
    read_key(1);
#ifdef WITHOUT_THE_SECOND_PASS
    break
#else
    last_seq(0, now);
    if
    :: now == seen[0] -> last_seq(1, now); if :: now == seen[1] -> break :: else fi
    :: else
    fi
#endif
  od;
  assert(value[0] == value[1] && value[0] == seen[0] && seen[0] >= oldest)
}

// The subscriber may look at any moment.
active proctype subscriber() {
end_watching:
  atomic {
    ((released[0] | released[1]) & ~(written[0] & written[1])) != 0 -> assert(false)
  }
}

init {
  byte number;
  atomic {
    for (number : 1 .. MORTALS) {
      if
      :: number <= WRITERS -> owner[number] = number; run participant(number, COMMITS)
      :: else -> run participant(number, 0)
      fi
    };
#if READS > 0
    run reader()
#endif
  };
  timeout;
  assert(lock[0] == 0 && lock[1] == 0 && tie[0] == 0 && tie[1] == 0);
  assert(seq[0] == seq[1] && seq[0] >= returned && version[cell_slot(1, seq[1])] == seq[1]);
  assert(seq[0] == 0 || (released[0] & released[1] & bit_of(seq[0])) != 0)
}
