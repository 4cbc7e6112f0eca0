; What stands about a level.
%include "raycaster/render/art.inc"

picture barrel_picture
    legend "abcde", BLOOD
    legend "12345", STEEL
    legend "y", BRASS + 2
    legend "#", SOOT
    row "..233445444333332221.."
    row "2234445544433333322211"
    row ".abbcccdcccbbbbbbaaaa."
    row ".bccdddedddccccccbbba."
    row ".bccdddedddccccccbbba."
    row ".bccdddedddccccccbbba."
    row ".bccdddedddccccccbbba."
    row "2234445544433333322211"
    row ".abbcccdcccbbbbbbaaaa."
    row ".bccdddeddyycccccbbba."
    row ".bccdddedyyyyccccbbba."
    row ".bccdddeyy##yycccbbba."
    row ".bccdddyyy##yyyccbbba."
    row ".bccddyyyy##yyyycbbba."
    row ".bccdddyyyyyyyyccbbba."
    row ".bccdddeyy##yycccbbba."
    row ".bccdddedyyyyccccbbba."
    row ".bccdddeddyycccccbbba."
    row ".bccdddedddccccccbbba."
    row "2234445544433333322211"
    row ".abbcccdcccbbbbbbaaaa."
    row ".bccdddedddccccccbbba."
    row ".bccdddedddccccccbbba."
    row ".bccdddedddccccccbbba."
    row ".bccdddedddccccccbbba."
    row "2234445544433333322211"
    row "1123334433322222211111"
    row "..111112111111111111.."
endpicture

picture pillar_picture
    legend "stuvw", BONE
    legend "xyz", BRASS
    row "uvvwwwwwwwvvvvvvuuut"
    row "tuuvvvwvvvuuuuuuttts"
    row ".sttuuvuuutttttssss."
    row "..uvwwwwwwvvvvvuut.."
    row "...yzzzzzyyyyyxxx..."
    row "...stuuvuuttttsss..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...uvuwwvwvuvutts..."
    row "...yzzzzzyyyyyxxx..."
    row "..uvwwwwwwvvvvvuut.."
    row "..stuuuvuutttttsss.."
    row ".uvvwwwwwwvvvvvuuut."
    row "tuuvvvwvvvuuuuuuttts"
    row "sttuuuvuuuttttttssss"
endpicture

; It shines by itself, and floats over its shadow.
picture key_picture, key_far_picture
    legend "ogyw", ORANGE
    legend "C", CYAN
    legend "c", MAP_INK + CELL_METAL
    legend "W", WHITE
    legend "#", CARPET_EDGE
    row "......w......"
    row ".....wyg....."
    row "....wyygo...."
    row "...wyoCcgo..."
    row "..wyoCWCcgo.."
    row ".wyoCWWCccgo."
    row "..ggoCCccgo.."
    row "...ggoccgo..."
    row "....ggggo...."
    row ".....ygo....."
    row "....wyggo...."
    row ".....ygo....."
    row ".....ygo....."
    row ".....ygo....."
    row ".....ygyyg..."
    row ".....yggoo..."
    row ".....ygo....."
    row ".....ygyygo.."
    row ".....ggoooo.."
    row "............."
    row "............."
    row "............."
    row "....#####...."
    row "...#######..."
endpicture

picture key_far_picture
    legend "ogy", ORANGE
    legend "C", CYAN
    row ".yg."
    row "yCCg"
    row ".go."
    row ".yg."
    row ".ygg"
    row ".yg."
    row ".ygg"
    row "...."
endpicture
