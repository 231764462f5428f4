# LOCKED: 477c40e5-c155-46c3-8b4c-b74c86ab284e STATE=locked
z = 1
