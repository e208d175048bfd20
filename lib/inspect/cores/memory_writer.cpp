#include "memory_writer.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/process.hpp"
#include "regions.hpp"

namespace debugger_stop {
namespace {

/// Small enough to stay in the processor's cache between the read and the write.
constexpr Address chunk_size = 512 << 10;

/// One reads while the other writes.
constexpr unsigned copying_threads = 2;

constexpr std::chrono::minutes longest_stall(1);

/// It belongs to the threads too, because one that is stuck in a write is left behind.
class MemoryCopier {
public:
    MemoryCopier(const Fd& file, pid_t thread, const std::vector<MemoryPiece>& pieces)
        : file_(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)), thread_(thread) {
        for (const auto [start, size, offset] : pieces) {
            for (Address at = 0; at < size; at += chunk_size)
                chunks_.push_back({start + at, std::min(chunk_size, size - at), offset + at});
        }
    }

    void work() {
        std::vector<char> buffer(chunk_size);
        for (std::size_t next = 0; error_ == 0 && (next = next_++) < chunks_.size();)
            copy(chunks_[next], buffer);
        const std::scoped_lock lock(mutex_);
        ++finished_;
        has_finished_.notify_one();
    }

    /// Returns an errno, or 0.
    int await() {
        std::unique_lock lock(mutex_);
        for (std::size_t seen = next_;
             !has_finished_.wait_for(lock, longest_stall, [this] { return finished_ == copying_threads; });) {
            if (std::exchange(seen, next_) == next_) return error_ = ETIMEDOUT;
        }
        return error_;
    }

private:
    void copy(MemoryPiece chunk, std::span<char> buffer) {
        for (Address at = 0; at < chunk.size && error_ == 0;) {
            const iovec ours{buffer.data(), chunk.size - at};
            const iovec theirs{reinterpret_cast<void*>(chunk.start + at), chunk.size - at};
            const ssize_t size = process_vm_readv(thread_, &ours, 1, &theirs, 1, 0);
            if (size < 0 && errno != EFAULT) error_ = errno;
            if (size > 0) write_all_but_zeros(buffer.first(size), chunk.offset + at);
            at += size > 0 ? size : page_size;
        }
    }

    void write_all_but_zeros(std::span<const char> bytes, std::uint64_t offset) {
        const auto is_zeros = [&](std::size_t page) {
            return bytes[page] == 0 && std::memcmp(&bytes[page], &bytes[page + 1], page_size - 1) == 0;
        };
        for (std::size_t start = 0; start < bytes.size(); start += page_size) {
            std::size_t end = start;
            while (end < bytes.size() && !is_zeros(end)) end += page_size;
            while (start < end) {
                const ssize_t written =
                    pwrite(file_.get(), &bytes[start], end - start, static_cast<off_t>(offset + start));
                if (written < 0) return void(error_ = errno);
                start += written;
            }
        }
    }

    Fd file_;
    pid_t thread_;
    std::vector<MemoryPiece> chunks_;
    std::atomic<std::size_t> next_ = 0;
    std::atomic<int> error_ = 0;
    std::mutex mutex_;
    std::condition_variable has_finished_;
    unsigned finished_ = 0;
};

}  // namespace

void write_memory_to(const Fd& file, pid_t thread, const std::vector<MemoryPiece>& pieces) {
    const auto copier = std::make_shared<MemoryCopier>(file, thread, pieces);
    for (unsigned i = 0; i < copying_threads; ++i) std::thread([copier] { copier->work(); }).detach();
    errno = copier->await();
    if (errno == ESRCH) throw Error("{}", has_exited_reason);
    if (errno != 0) throw_errno("cannot write its core");
}

}  // namespace debugger_stop
