# LOCKED: f78ffe54-9f9f-486a-950d-44a2790112bc STATE=locked
x = 1
