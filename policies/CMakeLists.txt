jitkeep_layer(policies USES jitkeep_support)
