jitkeep_layer(policies
  SOURCES adaptive.cpp built_in.cpp ghost_table.cpp lower_bound.cpp ranking.cpp replay.cpp
  USES jitkeep_support)
