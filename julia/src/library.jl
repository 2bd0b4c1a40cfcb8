# The C API. No Julia code ever runs inside it, so a task may move and the collector may run at will.

const SONAME = "libjitkeep.so.0.1"

# It is set as the module starts, so a precompiled package can move to another machine.
libjitkeep::String = SONAME

struct JitkeepError <: Exception
    message::String
end

Base.showerror(io::IO, error::JitkeepError) = print(io, "jitkeep: ", error.message)

"In the tree that has this package, in that of `cachectl`, or else where the loader looks."
function find_library()
    trees = [joinpath(@__DIR__, "..", "..", "..", "..")]
    cachectl = Sys.which("cachectl")
    isnothing(cachectl) || push!(trees, dirname(dirname(realpath(cachectl))))
    files = filter(isfile, [normpath(tree, "lib", SONAME) for tree in trees])
    isempty(files) || return first(files)
    isnothing(dlopen(SONAME; throw_error=false)) || return SONAME
    throw(JitkeepError("cannot find $SONAME; put the bin folder of an installed jitkeep on PATH"))
end

# The message is the thread's, so nothing may yield between a call and this.
function check(status)
    status == 0 && return
    throw(JitkeepError(unsafe_string(@ccall libjitkeep.jitkeep_last_error()::Cstring)))
end

"""
    Jitkeep.configure(; settings...)

Changes limits or the policy, as in `configure(memory_limit="64MiB")`.
"""
function configure(; settings...)
    for (name, value) in settings
        variable = "JITKEEP_" * uppercase(String(name))
        check(@ccall libjitkeep.jitkeep_configure(variable::Cstring, string(value)::Cstring)::Cint)
    end
    drop_evicted()
end

"""
    Jitkeep.statistic(name)

One of the process's counters, such as `:memory_bytes`, `:evictions` or `:compiles`.
"""
function statistic(name)
    value = Ref{UInt64}()
    check(@ccall libjitkeep.jitkeep_stat(string(name)::Cstring, value::Ref{UInt64})::Cint)
    value[]
end

"Why values were built, as `cachectl explain` prints it."
function explain()
    text = Ref{Cstring}()
    check(@ccall libjitkeep.jitkeep_explain(text::Ref{Cstring})::Cint)
    unsafe_string(text[])
end

struct Tracked
    struct_size::Csize_t
    key::UInt64
    number::UInt64
    bytes::Csize_t
    build_ns::UInt64
end

"Precompilation sets the handle to null again."
mutable struct Tracker
    handle::Ptr{Cvoid}
end

Base.unsafe_convert(::Type{Ptr{Cvoid}}, tracker::Tracker) = tracker.handle
Base.isopen(tracker::Tracker) = tracker.handle != C_NULL

"An eviction wakes the condition, through libuv alone."
function open!(tracker::Tracker, name, evicted::Base.AsyncCondition)
    handle = Ref{Ptr{Cvoid}}()
    check(@ccall libjitkeep.jitkeep_tracker_create(
        name::Cstring, cglobal(:uv_async_send)::Ptr{Cvoid}, evicted.handle::Ptr{Cvoid},
        handle::Ref{Ptr{Cvoid}})::Cint)
    tracker.handle = handle[]
    finalizer(close, tracker)
end

function Base.close(tracker::Tracker)
    handle, tracker.handle = tracker.handle, C_NULL
    @ccall libjitkeep.jitkeep_tracker_release(handle::Ptr{Cvoid})::Cvoid
end

function add(tracker::Tracker, key, number, bytes, build_ns)
    value = Tracked(sizeof(Tracked), key, number, bytes, build_ns)
    check(@ccall libjitkeep.jitkeep_tracker_add(tracker::Ptr{Cvoid}, value::Ref{Tracked})::Cint)
end

touch(tracker::Tracker, key) =
    check(@ccall libjitkeep.jitkeep_tracker_touch(tracker::Ptr{Cvoid}, key::UInt64)::Cint)

remove(tracker::Tracker, key) =
    check(@ccall libjitkeep.jitkeep_tracker_remove(tracker::Ptr{Cvoid}, key::UInt64)::Cint)

function take_evicted(tracker::Tracker)
    number = Ref{UInt64}()
    found = @ccall libjitkeep.jitkeep_tracker_take_evicted(
        tracker::Ptr{Cvoid}, number::Ref{UInt64})::Cint
    found == 0 ? nothing : number[]
end
