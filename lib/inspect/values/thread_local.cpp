// glibc numbers each file that has thread-local variables, and gives each thread a table of their blocks.
#include "debugger_stop/inspect/values/thread_local.hpp"

#include <link.h>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

std::optional<Address> exported_by_glibc(const NativeFrame& frame, const std::string& symbol) {
    const auto is_glibcs = [](std::string_view path) {
        return starts_with_one_of(file_name(path), "libc.so libpthread ld-");
    };
    for (const LoadedBinary& file : frame.space->binaries_where(is_glibcs)) {
        if (const auto address = file.address_of(symbol)) return address;
    }
    return std::nullopt;
}

Address number_of_file(const NativeFrame& frame) {
    if (frame.file.is_program) return 1;
    constexpr int most_files = 10'000;
    const auto word_at = [&](Address address) { return Storage(address).read_word(*frame.memory); };
    // glibc describes the field for libthread_db, in three numbers of which the last is its offset.
    const auto field = exported_by_glibc(frame, "_thread_db_link_map_l_tls_modid");
    const auto files = exported_by_glibc(frame, "_r_debug");
    Address file = field && files ? word_at(*files + offsetof(r_debug, r_map)) : 0;
    for (int i = 0; file != 0 && i < most_files; ++i, file = word_at(file + offsetof(link_map, l_next))) {
        if (word_at(file + offsetof(link_map, l_addr)) == frame.file.bias)
            return word_at(file + Storage(*field + 8).read_word(*frame.memory, 4));
    }
    throw Unavailable("thread-local, in a library whose block cannot be found");
}

}  // namespace

Address thread_local_block(const NativeFrame& frame) {
    constexpr Address entry_size = 16;
    constexpr Address unallocated = UINT64_MAX;
    if (!frame.thread_pointer) throw Unavailable("thread-local, and its thread cannot be paused now");
    if (*frame.thread_pointer == 0) throw Unavailable("thread-local, and its thread has yet to start");

    const auto word_at = [&](Address address) { return Storage(address).read_word(*frame.memory); };
    const Address table = word_at(*frame.thread_pointer + processor::tls_table_in_thread);
    const Address number = number_of_file(frame);
    const Address block = number <= word_at(table - entry_size) ? word_at(table + number * entry_size) : 0;
    if (block == 0 || block == unallocated) throw Unavailable("thread-local, and its thread has no copy yet");
    return block;
}

}  // namespace debugger_stop
