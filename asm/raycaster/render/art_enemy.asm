; The enemy: standing, in mid-stride, striking or hurt, far off, and dead.
%include "raycaster/render/art.inc"

%macro walking_body 0.nolist
    legend "abcde", HIDE
    legend "uvw", BONE + 2
    legend "#", SOOT
    legend "r", BLOOD + 1
    legend "R", RED
    legend "y", YELLOW
    row "......w..................w......"
    row ".....wv..................vw....."
    row ".....wv....cccddddccc....vw....."
    row ".....wvu.ccddeeeeeeddcc.uvw....."
    row "......wvucddddeeeeddddcuvw......"
    row ".......vu##ddddeedddd##uv......."
    row "........cR###cddddc###Rc........"
    row "........cRyyy#cddc#yyyRc........"
    row "........bcRyyacddcayyRcb........"
    row "....ccc.bccbbcddddcbbccb.ccc...."
    row "..ccdddabcddccbaabccddcbadddcc.."
    row ".cddeedab#w#w#wwww#w#w#badeeddc."
    row ".cdeeddab#rrrrrrrrrrrr#baddeedc."
    row "cddddccbab#ww#w##w#ww#babccddddc"
    row "cdddcbbccabbccccccccbbaccbbcdddc"
    row "cddcbacddcbaabbbbbbaabcddcabcddc"
    row "cddcbacdeedddccbbccdddeedcabcddc"
    row "cdcb.acdddddddcbbcdddddddca.bcdc"
    row "cdcb..bcddddccbbbbccddddcb..bcdc"
    row "cddc..abccccbbccccbbccccba..cddc"
    row "cddc...abbbcddcbbcddcbbba...cddc"
    row "bddcb..abcbcccbbbbcccbcba..bcddb"
    row "bcccb..abcbcddcbbcddcbcba..bcccb"
    row "wbwbw..#######uvvu#######..wbwbw"
    row "w.w.w.bccrrrrrrrrrrrrrrccb.w.w.w"
    row "v.v..bcddcbrrrrrrrrrrbcddcb..v.v"
%endmacro

picture enemy_picture, enemy_far_picture
    walking_body
    row ".....cdddcb.rrrrrrrr.bcdddc....."
    row ".....cddcba..rrrrrr..abcddc....."
    row ".....bccba............abccb....."
    row ".....bcdcb............bcdcb....."
    row "...bccddccb..........bccddccb..."
    row "..wbwbwbbba..........abbbwbwbw.."
endpicture

picture enemy_striding_picture, enemy_far_picture
    walking_body
    row ".....cdeedb.rrrrrrrr.bcdddc....."
    row ".....bcddcb..rrrrrr..abcddc....."
    row "....bccccbb...........abccb....."
    row "...wbwbwbba...........bcdcb....."
    row ".....................bccddccb..."
    row ".....................abbbwbwbw.."
endpicture

picture enemy_striking_picture, enemy_far_picture
    legend "abcde", HIDE
    legend "uvw", BONE + 2
    legend "#", SOOT
    legend "r", BLOOD + 1
    legend "R", RED
    legend "y", YELLOW
    row "w.w.w.w..................w.w.w.w"
    row "w.w.wwv..................vww.w.w"
    row "vbvbvwv....cccddddccc....vwvbvbv"
    row "bcdcbwvu.ccddeeeeeeddcc.uvwbcdcb"
    row "cdddc.wvu##ddddeedddd##uvw.cdddc"
    row "cddcb..vuR###cddddc###Ruv..bcddc"
    row "cdcb....cRyyy#cddc#yyyRc....bcdc"
    row "cdcb....bcRyyacddcayyRcb....bcdc"
    row "cddcb...bccbbcddddcbbccb...bcddc"
    row "cdddccc.bcddccbaabccddcb.cccdddc"
    row "bcddddcab#w#w#wwww#w#w#bacddddcb"
    row ".bcdeedab#wrrrrwwrrrrw#badeedcb."
    row "..cdeedab#rrrrrrrrrrrr#badeedc.."
    row "..bcddcab#rrrRRRRRRrrr#bacddcb.."
    row "...bccbbab#wrRwRRwRrw#babbccb..."
    row "....bbcdcabwbbwbbwbbwbacdcbb...."
    row ".....acdddbaccccccccabdddca....."
    row ".....acdeeddbbbbbbbbddeedca....."
    row "......bcddddccbbbbccddddcb......"
    row "......abccccbbccccbbccccba......"
    row ".......abbbcddcbbcddcbbba......."
    row ".......abcbcccbbbbcccbcba......."
    row ".......abcbcddcbbcddcbcba......."
    row ".......#######uvvu#######......."
    row "......bccrrrrrrrrrrrrrrccb......"
    row ".....bcddcbrrrrrrrrrrbcddcb....."
    row ".....cdddcb.rrrrrrrr.bcdddc....."
    row ".....cddcba..rrrrrr..abcddc....."
    row ".....bccba............abccb....."
    row ".....bcdcb............bcdcb....."
    row "...bccddccb..........bccddccb..."
    row "..wbwbwbbba..........abbbwbwbw.."
endpicture

picture enemy_far_picture
    legend "abcde", HIDE
    legend "uvw", BONE + 2
    legend "#", SOOT
    legend "r", BLOOD + 1
    legend "R", RED
    legend "y", YELLOW
    row "..w........w.."
    row "..wvcddddcvw.."
    row "...c#dddd#c..."
    row "...cyyccyyc..."
    row ".ccbRyccyRbcc."
    row "cddb#wwww#bddc"
    row "cdcabbbbbbacdc"
    row "cdbcddccddcbdc"
    row "cc.bdcbbcdb.cc"
    row "cd.bccbbccb.dc"
    row "ww.brrrrrrb.ww"
    row "..cdc.rr.cdc.."
    row "..ccb....bcc.."
    row ".wccb....bccw."
endpicture

picture corpse_picture
    legend "abcde", HIDE
    legend "uvw", BONE + 2
    legend "#", SOOT
    legend "rR", BLOOD + 1
    row "..........w.....................w......."
    row ".........wv......ccdddcc.......wv......."
    row "....w....vu...bccddeeeddcb....cdc......."
    row "....vv.ccddc.bcdddrrdddddcb..bcdb..w.w.."
    row ".....vcddeedcacddrRRrddccb##bcddcbbcdc.."
    row "..w..cd#d#ddcabccdrrccccbb#rrccdddccccb."
    row ".wccbccddddcbabbccrrbbbbba#rrrbbccbbbba."
    row "rrbbbab#w#wbarrabbrRrbaaaarrrrraaaarrr.."
    row ".rrrrrrRRRrrrrrRRRRRRRRRrrrrrRRRRrrrrrrr"
    row "....rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr...."
endpicture
