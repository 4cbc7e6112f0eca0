; The pictures of barrels, pillars, keys, supplies, fireballs and blasts.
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

; The key floats over its shadow, and is not affected by lights. Placement.tint gives it its colour.
picture key_picture, key_far_picture
    legend "ogyw", KEY_METAL
    legend "#", CARPET_EDGE
    row "....wyyyg...."
    row "..wwyggggyg.."
    row ".wygo...oygo."
    row ".wyo.....ygo."
    row ".ygo.....ygo."
    row ".yggy...wygo."
    row "..oggyyyggo.."
    row "....ogggo...."
    row ".....ygo....."
    row "....wyggo...."
    row ".....ygo....."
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
    legend "ogy", KEY_METAL
    row "yyg."
    row "y.gg"
    row "ggg."
    row ".g.."
    row ".gg."
    row ".g.."
    row ".ggg"
    row "...."
endpicture

mirrored medkit_picture
    legend "uvw", BONE + 2
    legend "2", STEEL + 2
    legend "R", RED
    row ".....222"
    row ".....2.."
    row ".vwwwwww"
    row "uvwwwwRR"
    row "uvwwwwRR"
    row "uvwwRRRR"
    row "uvwwRRRR"
    row "uvwwwwRR"
    row "uvwwwwRR"
    row "uuvvvvvv"
    row ".2222222"
endpicture

mirrored shells_picture
    legend "bcd", BLOOD + 1
    legend "xyz", BRASS
    legend "12", HIDE
    row ".dc.dc.d"
    row ".dc.dc.d"
    row ".cb.cb.c"
    row ".zy.zy.z"
    row "xyyyyyyy"
    row "12222222"
    row "1222zzzz"
    row "12222222"
    row "11111111"
endpicture

picture loose_shotgun_picture
    legend "2345", STEEL + 1
    legend "klm", SKIN
    legend "#", CARPET_EDGE
    row "..........4555555555555555555554"
    row "..lmmmmml33444444444444444444443"
    row "lmmmlllll33333lmmmmmmml22222...."
    row "lmlllkkkk2.2.2kllllllkk........."
    row "lllkk.....222..................."
    row "kkk............................."
    row "................................"
    row "....########################...."
endpicture

mirrored wreck_picture
    legend "ab", BLOOD
    legend "#", SOOT
    legend "123", STEEL
    legend "og", FIRE
    row "..3........"
    row ".23..2....o"
    row ".22#.32..og"
    row ".a21#22#ogg"
    row ".a#1#a1##oo"
    row ".ab##ab#a##"
    row ".abba#bbab#"
    row "12233222222"
    row "#1122111111"
    row "..#########"
endpicture

mirrored fireball_picture
    legend "rogyw", FIRE
    row "...r.o"
    row ".r.oog"
    row "..oggy"
    row "rogyyw"
    row ".ogyww"
    row "ogywww"
    row ".ogyww"
    row "rogyyw"
    row "..oggy"
    row ".r.oog"
    row "....ro"
endpicture

mirrored blast_picture
    legend "rogyw", FIRE
    legend "12", STEEL + 1
    row ".........1221."
    row "...o...122rr22"
    row "......12rooorr"
    row "..122.2roggooo"
    row ".12rr2roggyggg"
    row ".2rooorogyyyyy"
    row "12oggooggyywyy"
    row "1rogygggyywwww"
    row ".rogyyyyywwwww"
    row "o.roggyywwwwww"
    row "..2rogyywwwwww"
    row ".1roggyyywwwww"
    row "12ogyyggyywwww"
    row ".roggoogyyywww"
    row "..roo.rogyyyyw"
    row "g....rooggyyyy"
    row "...rroorooggyy"
    row ".rroooooggggyy"
endpicture
