// Moving a key to another cell, so that its page can be freed. It keeps its name, numbers, values
// and generation. Those who have a handle on it find it gone, and look its name up again.
//
// For a moment the key is in both cells, and no writer can enter either. The new one is always in a
// higher chunk, so whoever goes through the pages from the lowest finds one or both.
#include "keys/history.hpp"
#include "keys/key_table.hpp"
#include "keys/stamps.hpp"

namespace latchbus::detail {

bool KeyTable::copy_cell(const Key& key, const Key& copy) const noexcept {
  KeyCell& cell = copy.cell();
  std::atomic_thread_fence(kRelease);  // [overwrite] As in `fill_cell`.
  store_words(&cell.seq, &key.cell().seq, sizeof cell - sizeof cell.lock);
  cell.fan_out.store(0, kRelaxed);
  cell.claim.store(0, kRelaxed);
  copy.has_had_several_claims().store(false, kRelaxed);
  copy.has_been_in_transaction().store(key.has_been_in_transaction().load(kRelaxed), kRelaxed);

  const Ref extension = key.cell().extension.load(kRelaxed);
  if (extension == 0) return true;
  const Block block = heap_.allocate(heap_.locate(extension).capacity());
  if (block) copy_extension(key, copy, block);
  return static_cast<bool>(block);
}

void KeyTable::copy_extension(const Key& key, const Key& copy, const Block& to) const noexcept {
  store_words(segment_.at<std::byte>(to.ref()),
              segment_.at<std::byte>(key.cell().extension.load(kRelaxed)), to.capacity());
  to.set({Role::extension, copy.number()});
  copy.cell().extension.store(to.ref());  // [moved]
}

bool KeyTable::move_extension_if(const Key& key, const Block& to,
                                 const std::function<bool()>& may_move) const {
  segment_.header().setup.noted_target.store(key.number(), kRelaxed);
  note(key.number(), Intent::copy);
  const bool locked = key.pass_lock(0, Key::kUnsettled);
  const bool moving = locked && may_move();
  if (moving) {
    const Block old = heap_.locate(key.cell().extension.load(kRelaxed));
    copy_extension(key, key, to);
    heap_.retire(old);
  }
  if (locked) key.unlock();
  note(0, Intent::none);
  return moving;
}

bool KeyTable::move_if(const Key& key, KeyNumber target,
                       const std::function<bool()>& may_move) const {
  segment_.header().setup.noted_target.store(target, kRelaxed);
  note(key.number(), Intent::copy);
  const bool locked = key.pass_lock(0, Key::kUnsettled);
  const bool moving = locked && key.current().present() && may_move() &&
                      copy_cell(key, Key(segment_, target, key.generation()));
  if (moving) {
    note(key.number(), Intent::move);
    finish_move(key.number(), target);
  } else if (locked) {
    key.unlock();
  }
  note(0, Intent::none);
  return moving;
}

// Every step is safe to repeat.
void KeyTable::finish_move(KeyNumber source, KeyNumber target) const noexcept {
  if (const Key key = Key::at(segment_, source)) {
    const Key moved(segment_, target, key.generation());
    KeyName name;
    static_cast<void>(key.copy_name(name));
    if (!moved.exists()) {
      companion_.on_move(key, moved, name.view());
      rules_.apply_to(moved, name.view());
      moved.set_lock(Key::kUnsettled);
    }
    segment_.chunk(chunk_of(target)).expiry_ns.store(now_ns());  // Now that a pass can find it.
    moved.presence().store(true, kRelaxed);
    stamp_past_change(moved, key.stamp().load(kRelaxed));
    HistoryWriter(heap_, moved).for_each_block([&](Ref block) {
      heap_.locate(block).set(moved.as_parent());
    });
    index_.replace(tag_of_name(name.view()), source, target);
    KeyOrder(segment_).replace(key, moved, name.view());
    companion_.on_drop(key, name.view());
    raise_to(segment_.header().setup.seq_floor, key.seq());
    key.presence().store(false, kRelaxed);
    empty_cell(key);
  }
  const Key moved = Key::at(segment_, target);
  if (KeyName name; moved.holder() == Key::kUnsettled && moved.copy_name(name)) {
    announce_birth(tag_of_name(name.view()));
    moved.unlock();
  }
}

}  // namespace latchbus::detail
