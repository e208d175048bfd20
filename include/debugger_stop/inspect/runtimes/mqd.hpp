// The MPI Forum's Message Queue Dumping Interface 1.0, for a 64-bit debugger. Names are the specification's,
// without their prefix; numbers refer to its sections.
#pragma once

#include <cstddef>
#include <cstdint>

namespace debugger_stop::mqd {

// 5.2
using Word = long;
using TargetAddress = unsigned long;

struct TypeSizes {
    int short_size;
    int int_size;
    int long_size;
    int long_long_size;
    int pointer_size;
};

// 5.3. The first three are ours to define, and the others the library's.
struct Image;
struct Process;
struct Type;
struct ImageInfo;
struct ProcessInfo;

// 5.4
using Language = int;
inline constexpr int compatibility = 2;
enum OperationClass : int { pending_sends, pending_receives, unexpected_messages };
enum Status : int { pending, matched, complete };
enum Result : int { ok, no_information, end_of_list };

// 5.5
struct Communicator {
    TargetAddress unique_id;
    Word local_rank;
    Word size;
    char name[64];
};

struct PendingOperation {
    int status;
    Word desired_local_rank;
    Word desired_global_rank;
    int tag_wild;
    Word desired_tag;
    Word desired_length;
    int system_buffer;
    TargetAddress buffer;
    Word actual_local_rank;
    Word actual_global_rank;
    Word actual_tag;
    Word actual_length;
    char extra_text[5][64];
};

// 5.6
struct BasicCallbacks {
    void* (*malloc)(std::size_t size);
    void (*free)(void* buffer);
    void (*dprints)(const char* text);
    const char* (*errorstring)(int code);
    void (*put_image_info)(Image*, ImageInfo*);
    ImageInfo* (*get_image_info)(Image*);
    void (*put_process_info)(Process*, ProcessInfo*);
    ProcessInfo* (*get_process_info)(Process*);
};

struct ImageCallbacks {
    void (*get_type_sizes)(Process*, TypeSizes*);
    int (*find_function)(Image*, const char* name, Language, TargetAddress*);
    int (*find_symbol)(Image*, const char* name, TargetAddress*);
    Type* (*find_type)(Image*, const char* name, Language);
    int (*field_offset)(Type*, const char* name);
    int (*size_of)(Type*);
};

struct ProcessCallbacks {
    int (*get_global_rank)(Process*);
    Image* (*get_image)(Process*);
    int (*fetch_data)(Process*, TargetAddress, int size, void* buffer);
    void (*target_to_host)(Process*, const void* in, void* out, int size);
};

// 5.7 to 5.10: what the library exports.
struct Entries {
    void (*setup_basic_callbacks)(const BasicCallbacks*);
    int (*version_compatibility)();
    int (*dll_taddr_width)();
    const char* (*dll_error_string)(int code);
    int (*setup_image)(Image*, const ImageCallbacks*);
    int (*image_has_queues)(Image*, const char** message);
    int (*setup_process)(Process*, const ProcessCallbacks*);
    int (*process_has_queues)(Process*, const char** message);
    int (*update_communicator_list)(Process*);
    int (*setup_communicator_iterator)(Process*);
    int (*get_communicator)(Process*, Communicator*);
    int (*next_communicator)(Process*);
    int (*setup_operation_iterator)(Process*, int operation_class);
    int (*next_operation)(Process*, PendingOperation*);
};

}  // namespace debugger_stop::mqd
