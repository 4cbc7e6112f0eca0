; The textures, drawn as text, in the order of TEXTURE_*. The line `inks FIRST, SECOND` gives a
; texture two sets of five shades, each from dark to light: . : - + # count up from FIRST, and a b c
; d e from SECOND. A space is transparent.
%include "voxel/render/render.inc"

%macro inks 1-2.nolist 0
    %assign first_ink %1
    %assign second_ink %2
%endmacro

%macro texels 1.nolist
    %assign place 1
    %rep TEXTURE_SIZE
        %substr mark %1 place
        %assign shade (mark == ':') + 2 * (mark == '-') + 3 * (mark == '+') + 4 * (mark == '#')
        db mark == ' ' ? INK_CLEAR : mark >= 'a' ? second_ink + mark - 'a' : first_ink + shade
        %assign place place + 1
    %endrep
%endmacro

table texture_art, TEXTURES * TEXELS
    ; Grass
    inks    RAMP_GRASS + 10
    texels  ":-+#++:-+-+---+-"
    texels  ".:-++--:+:.---#+"
    texels  ":-:--+-++:::::--"
    texels  ".---#-:--:-:++:-"
    texels  ":----+.:----++:-"
    texels  "-+-+:::-:----:::"
    texels  "-+::-:::-+--:-::"
    texels  "-:----.--+--+--:"
    texels  ":--::::+#+---:--"
    texels  "-++---:---++-+--"
    texels  "-+--:--+-+++++++"
    texels  "##+-:-+-+++-+---"
    texels  "+++-::-+-++---:-"
    texels  "-:::-----+-----+"
    texels  ":.-:+-----++--+-"
    texels  "----#::--:-+----"

    ; The side of uncovered dirt
    inks    RAMP_EARTH + 9, RAMP_GRASS + 10
    texels  "bcdeddbcdcdcccdc"
    texels  "abcddccbabaccced"
    texels  "baaccacd.bbbbbab"
    texels  "b..ca.ba:.ca.a.."
    texels  ".+:b.:..:.a.-..-"
    texels  "+:-.--.---..-::+"
    texels  "-:++:--::..:..:-"
    texels  "--+----::-:--+--"
    texels  ":++#-:.-#-++-+--"
    texels  "--#+++:+--++--#+"
    texels  "+-+-:-#++:--+-++"
    texels  "--+-::+-+--:-++-"
    texels  "-:::--#-:--+:--+"
    texels  "-+---#-+-++:.:-:"
    texels  "++::--#+----::-:"
    texels  "-+-::+----+-+.::"

    ; Dirt
    inks    RAMP_EARTH + 9, RAMP_STONE + 9
    texels  "#+#+:.--+-#---.-"
    texels  "+-++.:.-+--:#---"
    texels  "--+:+:a::-:-++--"
    texels  "+++-:-:::::--b+-"
    texels  "++:+-::::..:-:.-"
    texels  "+:-+--.---:.-::+"
    texels  "-:++:--::..:..:-"
    texels  "--+----::-:--+--"
    texels  ":++#-:.-#-++-+--"
    texels  "--#ba+:+--++--#+"
    texels  "+-+-:-#++:--+-++"
    texels  "--+-::+-+--:-++-"
    texels  "-:::--#-:--b:--+"
    texels  "-+---#-+-++:.:-:"
    texels  "++::--#a----::-:"
    texels  "-+-::+----+-+.::"

    ; Stone
    inks    RAMP_STONE + 9
    texels  ":::--::-::----::"
    texels  "-:-:.:::.:-++-+:"
    texels  "-:::......:++-+-"
    texels  ":::..:::--+--+--"
    texels  "::.:::-+##+--:::"
    texels  ":---::-++---::::"
    texels  "#+++:-+----:.---"
    texels  "++-+-+-+---:--+-"
    texels  "--###++------++-"
    texels  "+--------+------"
    texels  "+-::.:--++-+----"
    texels  "::::.:--#-+-+---"
    texels  "::....-++------:"
    texels  "-:----+-+++#-++-"
    texels  "-+###+++#++##+++"
    texels  "----+++-:-+#++++"

    ; Brick
    inks    RAMP_BRICK + 9, RAMP_STONE + 11
    texels  "+++++++b+######b"
    texels  "-------b+-+++++b"
    texels  ":-::::-b--+--+-b"
    texels  "bcbbbbbbccbbbbcb"
    texels  "---b++++-++b-:--"
    texels  ":.:b--:----b:.::"
    texels  ":::b:--:-::b...."
    texels  "bbbbcbbbbbcbcbbc"
    texels  "##+##+#b-++++++b"
    texels  "+++++++b-----::b"
    texels  "-----++b-::--:-b"
    texels  "cbcbbcbccbbcbcbb"
    texels  "+++b---::--b++++"
    texels  "---b:::::::b---:"
    texels  "-.-b.::::..b:-:-"
    texels  "bbbbbbbccbbbbcbb"

    ; Planks
    inks    RAMP_TIMBER + 8, RAMP_TIMBER + 5
    texels  "---:-::----c----"
    texels  ":::::::----c----"
    texels  "#+#++++++++c++#+"
    texels  "cbccbbcbbcbccbbb"
    texels  ":-:c:::::::-:--:"
    texels  "+++c++#++++++++#"
    texels  "++-c--:-------++"
    texels  "cbbbcbcbbcbccbbc"
    texels  "+++---:----+++c+"
    texels  "++------------c+"
    texels  "-----::--+++++c-"
    texels  "bbbbbbccbbbcbbcc"
    texels  "#+++--+c++##+++#"
    texels  "+++++--c------++"
    texels  "-------c--::----"
    texels  "bbbbcbbbbbbcbcbb"

    ; Bark
    inks    RAMP_EARTH + 7
    texels  "++:..-:+:+:#+--+"
    texels  "-+-..---:+:+-:--"
    texels  "-+-::---:+:+-:--"
    texels  ":-+.:---.+--:.-:"
    texels  ":-+.--+:.+--..-:"
    texels  ".-+.+++:.++-..-."
    texels  ":-+.+++:.++:..-."
    texels  ":-+:-++:.+#-..-."
    texels  "---:-+#::++-..-:"
    texels  "--:--##--+++..-."
    texels  "#-:-:+#---++.:-."
    texels  "#-.-:+#:+++#.:-:"
    texels  "#-.-:++---+#.:-:"
    texels  "#+.-.++--+-#:--:"
    texels  "+-::.++-:--#-:--"
    texels  "++::.+-+:-:+-:--"

    ; The end of a log
    inks    RAMP_TIMBER + 8, RAMP_EARTH + 7
    texels  "bcccbcddcdbcddbb"
    texels  "d#+:..:::....++d"
    texels  "d#:.###+++++:.#b"
    texels  "c::+..:::..:+::c"
    texels  "d:#.:#+++##..+:b"
    texels  "b:+:+:::...#:#:b"
    texels  "c.+.#:+#++:+:+.c"
    texels  "c:+.+:#:.+:+:+:b"
    texels  "c:+:+:+::+:+:+.d"
    texels  "c:+.#.+++#:+:+:d"
    texels  "b:+:+:.::::+.#:d"
    texels  "b:+::#++##+:.+:b"
    texels  "c:.+:::.:::.+::b"
    texels  "b#:.##+#+###:.#c"
    texels  "b+#:::.:::.::#+c"
    texels  "ccbbcccbcbdddcdc"

    ; Leaves
    inks    RAMP_LEAF + 9, RAMP_LEAF + 5
    texels  ".----:::-:c:c:++"
    texels  ":-c++:::+-#-::cc"
    texels  ".--cc...-++-::::"
    texels  ".+-:--:-#+:::.--"
    texels  "++##+:+##-.-#-:-"
    texels  "--+-+-##+--++-.c"
    texels  ":cccc++-:++-#:-:"
    texels  ":-.:.---+---++--"
    texels  "+:...:--##-::-++"
    texels  ":+:----::+-:++#+"
    texels  ":-.+#+----#-++#+"
    texels  "--:##+--:-#-c:++"
    texels  "#--+#+::+:#+::++"
    texels  "+:+##-::+-+::+++"
    texels  "c:+#+####+-+++#:"
    texels  "..-:--:--+-:--+-"

    ; Sand
    inks    RAMP_TIMBER + 12
    texels  "--+--++:--+-----"
    texels  "---+--++--------"
    texels  "::---:+----+----"
    texels  ":-:--------:-:--"
    texels  "+-+++-+-+-----++"
    texels  "-:----:--+---+--"
    texels  "-+-----+---::---"
    texels  "::-:---:-:+-+--:"
    texels  "::-----:--+-----"
    texels  "--:--:-:-+++---:"
    texels  "--:----:-----++-"
    texels  "-----+:------+::"
    texels  "--:-+---+-+----:"
    texels  ":++---++---+-::+"
    texels  "-+--+----++-----"
    texels  "-++-++-++:----+-"

    ; Water
    inks    RAMP_WATER + 9
    texels  "----------:::---"
    texels  "#+---:::------++"
    texels  "#+---:::-----+++"
    texels  "-----:::--------"
    texels  "----------+++++-"
    texels  "::::----::::::::"
    texels  "---++###++------"
    texels  "++--------++++++"
    texels  "::--------++---:"
    texels  "+--------:::----"
    texels  "---:::::--------"
    texels  "++-------+++##++"
    texels  "#+---::::------+"
    texels  "----::::--------"
    texels  "#+---::-----++++"
    texels  "::-----++++#+---"

    ; Glass
    inks    RAMP_STONE + 11
    texels  "################"
    texels  "#              +"
    texels  "#              +"
    texels  "#    #         +"
    texels  "#   #          +"
    texels  "#  #  #        +"
    texels  "#    #         +"
    texels  "#   #          +"
    texels  "#              +"
    texels  "#              +"
    texels  "#              +"
    texels  "#           #  +"
    texels  "#          #   +"
    texels  "#              +"
    texels  "#              +"
    texels  "#+++++++++++++++"

    ; A lamp
    inks    RAMP_FLAME + 11, RAMP_FLAME + 2
    texels  "bccccccddccccccb"
    texels  "c..::::ee::::..c"
    texels  "c.:----ee----:.c"
    texels  "c:--+++..+++--:c"
    texels  "c:-+++#::#+++-:c"
    texels  "c:-++######++-:c"
    texels  "c:-+########+-:c"
    texels  "dee.:######:.eed"
    texels  "dee.:######:.eed"
    texels  "c:-+########+-:c"
    texels  "c:-++######++-:c"
    texels  "c:-+++#::#+++-:c"
    texels  "c:--+++..+++--:c"
    texels  "c.:----ee----:.c"
    texels  "c..::::ee::::..c"
    texels  "abbbbbbccbbbbbba"

    ; None
    times TEXELS db INK_CLEAR
endtable
