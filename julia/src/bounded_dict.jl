const ENTRY_OVERHEAD = 200  # Its slots in the two tables.

struct Entry{V}
    value::V
    hash::UInt64
    number::UInt64
    bytes::Int
end

"One task's call of a builder. The others that want its key wait."
struct Flight
    leader::Task
    ended::Base.Event
end

"""
    BoundedDict{K,V}(name; size=Base.summarysize, finalizer=nothing)

A dictionary whose entries count against jitkeep's memory limit, and are evicted to keep it. Any task
may use it. `name` is what `cachectl` shows.

`size(value)` gives the bytes that a value keeps, those outside Julia's heap included.
`finalizer(value)` runs once, after the value has left the dictionary and nothing else refers to it.
"""
mutable struct BoundedDict{K,V} <: AbstractDict{K,V}
    const name::String
    const size::Any
    const finalizer::Any
    const lock::ReentrantLock
    const tracker::Tracker
    const entries::Dict{K,Entry{V}}
    const keys_by_number::Dict{UInt64,K}
    const flights::Dict{K,Flight}
    last_number::UInt64

    BoundedDict{K,V}(name::AbstractString; size=Base.summarysize, finalizer=nothing) where {K,V} =
        new(name, size, finalizer, ReentrantLock(), Tracker(C_NULL), Dict(), Dict(), Dict(), 0)
end

BoundedDict(name::AbstractString; options...) = BoundedDict{Any,Any}(name; options...)

is_precompiling() = ccall(:jl_generating_output, Cint, ()) != 0

"Runs `action` under the lock, with no evicted entry left. What precompilation stored is dropped."
function with_entries(action, dict::BoundedDict)
    @lock dict.lock begin
        if !isopen(dict.tracker) && !is_precompiling() && !is_exiting[]
            empty!(dict.entries)
            empty!(dict.keys_by_number)
            register(dict)
        end
        while isopen(dict.tracker) && (number = take_evicted(dict.tracker)) !== nothing
            haskey(dict.keys_by_number, number) && forget!(dict, dict.keys_by_number[number])
        end
        action(dict.entries)
    end
end

function forget!(dict::BoundedDict, key)
    entry = pop!(dict.entries, key)
    delete!(dict.keys_by_number, entry.number)
    Threads.atomic_add!(uncollected_bytes, entry.bytes)
    entry
end

function find(dict::BoundedDict, key)
    with_entries(dict) do entries
        entry = get(entries, key, nothing)
        !isnothing(entry) && isopen(dict.tracker) && touch(dict.tracker, entry.hash)
        entry
    end
end

function store!(dict::BoundedDict{K,V}, key::K, value::V, build_ns) where {K,V}
    isnothing(dict.finalizer) || finalize_when_unreachable(dict.finalizer, value)
    bytes = dict.size(value)
    bytes isa Integer && bytes >= 0 ||
        throw(ArgumentError("`size` of $(dict.name) gave $(repr(bytes)), not a number of bytes"))
    bytes += ENTRY_OVERHEAD + Base.summarysize(key)
    with_entries(dict) do entries
        entry = Entry{V}(value, hash(key), dict.last_number += 1, bytes)
        isopen(dict.tracker) && add(dict.tracker, entry.hash, entry.number, bytes, build_ns)
        haskey(entries, key) && forget!(dict, key)
        entries[key] = entry
        dict.keys_by_number[entry.number] = key
    end
    drop_evicted()
    value
end

function Base.get!(build::Base.Callable, dict::BoundedDict{K,V}, wanted) where {K,V}
    key = convert(K, wanted)
    while true
        found = @lock dict.lock begin
            entry = find(dict, key)
            isnothing(entry) || return entry.value
            haskey(dict.flights, key) ? dict.flights[key] :
            (dict.flights[key] = Flight(current_task(), Base.Event()); nothing)
        end
        isnothing(found) && return lead(build, dict, key)
        found.leader === current_task() &&
            throw(ArgumentError("a builder of $(dict.name) needs the very key that it is building"))
        wait(found.ended)
    end
end

function lead(build, dict::BoundedDict{K,V}, key) where {K,V}
    try
        start = time_ns()
        value = convert(V, build())
        store!(dict, key, value, time_ns() - start)
    finally
        notify((@lock dict.lock pop!(dict.flights, key)).ended)
    end
end

Base.get!(dict::BoundedDict, key, default) = get!(() -> default, dict, key)

function Base.get(default::Base.Callable, dict::BoundedDict, key)
    entry = find(dict, key)
    isnothing(entry) || return entry.value
    task_local_storage(LAST_MISS, time_ns())
    default()
end

Base.get(dict::BoundedDict, key, default) = get(() -> default, dict, key)

# Some packages look, build and then store. What that took is the value's cost.
const LAST_MISS = :jitkeep_last_miss

function Base.setindex!(dict::BoundedDict{K,V}, value, key) where {K,V}
    now = time_ns()
    missed = pop!(task_local_storage(), LAST_MISS, now)
    store!(dict, convert(K, key), convert(V, value), now - missed)
    dict
end

function Base.pop!(dict::BoundedDict, key, default...)
    with_entries(dict) do entries
        haskey(entries, key) || return pop!(Dict(), key, default...)
        entry = forget!(dict, key)
        isopen(dict.tracker) && remove(dict.tracker, entry.hash)
        entry.value
    end
end

function Base.pop!(dict::BoundedDict)
    with_entries(dict) do entries
        key = first(keys(entries))
        key => pop!(dict, key)
    end
end

Base.getkey(dict::BoundedDict, key, default) = with_entries(all -> getkey(all, key, default), dict)

# A copy starts empty, as two dictionaries must not finalise what one pointer leads to.
Base.deepcopy_internal(dict::BoundedDict, copies::IdDict) =
    get!(() -> typeof(dict)(dict.name; dict.size, dict.finalizer), copies, dict)

Base.delete!(dict::BoundedDict, key) = (pop!(dict, key, nothing); dict)

function Base.empty!(dict::BoundedDict)
    with_entries(entries -> foreach(key -> delete!(dict, key), collect(keys(entries))), dict)
    drop_evicted()
    dict
end

Base.length(dict::BoundedDict) = with_entries(length, dict)
Base.sizehint!(dict::BoundedDict, count; options...) = dict
Base.empty(::BoundedDict, ::Type{K}, ::Type{V}) where {K,V} = Dict{K,V}()

# Entries may go at any time, so iteration is over a copy, and its length is not known ahead.
Base.IteratorSize(::Type{<:BoundedDict}) = Base.SizeUnknown()
Base.IteratorSize(::Type{<:Base.KeySet{<:Any,<:BoundedDict}}) = Base.SizeUnknown()
Base.IteratorSize(::Type{<:Base.ValueIterator{<:BoundedDict}}) = Base.SizeUnknown()

function Base.iterate(dict::BoundedDict{K,V}) where {K,V}
    pairs = with_entries(dict) do entries
        Pair{K,V}[Pair{K,V}(key, entry.value) for (key, entry) in entries]
    end
    iterate(dict, (pairs, 1))
end

Base.iterate(::BoundedDict, (pairs, next)) =
    next > length(pairs) ? nothing : (pairs[next], (pairs, next + 1))
