# LOCKED: 73169efc-d1e4-4a2b-9dcf-f4a2f3d4701e STATE=locked-context
a = 2
b = 1
c = 1
