"""What the cutter and the reader of pieces agree on."""

# A piece that begins with a particle is given this character in front. Sudachi knows it as a
# noun, so it reads the particle as it would after the real noun. In a text it is a blank.
STAND_IN_NOUN = "〄"
# Sudachi accepts 65,535 bytes after normalisation, which turns a character into 33 at most.
LONGEST_PIECE = 1_900
