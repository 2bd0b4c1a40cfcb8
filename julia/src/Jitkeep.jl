"Dictionaries of plans and kernels that share jitkeep's memory limit. See docs/julia.md."
module Jitkeep

using Libdl

export BoundedDict

include("library.jl")
include("finalizers.jl")
include("bounded_dict.jl")
include("evictions.jl")

end
