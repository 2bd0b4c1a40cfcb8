jitkeep_layer(policies SOURCES lru.cpp USES jitkeep_support)
