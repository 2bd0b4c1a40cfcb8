# FFTW's plans for ever new lengths, in flat memory. With `plain`, a Dict keeps them all instead.
#
#     JITKEEP_MEMORY_LIMIT=16MiB julia --project=julia julia/examples/fftw_plans.jl [COUNT] [plain]
#
# It needs libfftw3.so.3 where Julia's loader looks.

using Jitkeep

const FORWARD, ESTIMATE, UNALIGNED = -1, 1 << 6, 1 << 1

# FFTW's planner is for one thread at a time.
const planner = ReentrantLock()

mutable struct Plan
    const handle::Ptr{Cvoid}
    const length::Int
end

# A ccall then keeps the plan alive, and so its finaliser waits.
Base.unsafe_convert(::Type{Ptr{Cvoid}}, plan::Plan) = plan.handle

function Plan(input, output)
    handle = @lock planner @ccall "libfftw3.so.3".fftw_plan_dft_1d(
        length(input)::Cint, input::Ptr{ComplexF64}, output::Ptr{ComplexF64}, FORWARD::Cint,
        (ESTIMATE | UNALIGNED)::Cuint)::Ptr{Cvoid}
    Plan(handle, length(input))
end

destroy(plan) = @lock planner @ccall "libfftw3.so.3".fftw_destroy_plan(plan::Ptr{Cvoid})::Cvoid

# Its tables of roots of unity take up to about three numbers for each element.
size_of(plan) = 4096 + 3 * sizeof(ComplexF64) * plan.length

function fft!(output, input, plans)
    plan = get!(() -> Plan(input, output), plans, length(input))
    @ccall "libfftw3.so.3".fftw_execute_dft(
        plan::Ptr{Cvoid}, input::Ptr{ComplexF64}, output::Ptr{ComplexF64})::Cvoid
    output
end

resident_mib() = parse(Int, split(read("/proc/self/statm", String))[2]) * 4096 / 2^20

function main(count, is_plain)
    plans = is_plain ? Dict{Int,Plan}() :
            BoundedDict{Int,Plan}("FFTW plans"; size=size_of, finalizer=destroy)
    lengths = range(2000; length=count)
    input, output = ones(ComplexF64, last(lengths)), zeros(ComplexF64, last(lengths))
    for (done, n) in enumerate(lengths)
        spectrum = @views fft!(output[1:n], input[1:n], plans)
        spectrum[1] ≈ n && abs(spectrum[2]) < 1e-6 || error("a wrong transform of length $n")
        if done % max(count ÷ 8, 1) == 0
            println("$done lengths: $(length(plans)) plans kept, $(round(Int, resident_mib())) MiB resident")
        end
    end
end

main(parse(Int, get(ARGS, 1, "4000")), "plain" in ARGS)
