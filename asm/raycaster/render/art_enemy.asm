; The pictures of the grunt: standing, in mid-stride, striking or hurt, far off, and dead.
%include "raycaster/render/art.inc"

mirrored enemy_picture, enemy_far_picture
    legend "abcde", HIDE
    legend "uvw", BONE + 2
    legend "#", SOOT
    legend "r", BLOOD + 1
    legend "R", RED
    legend "y", YELLOW
    row "......w........."
    row ".....wv........."
    row ".....wv....cccdd"
    row ".....wvu.ccddeee"
    row "......wvucddddee"
    row ".......vu##dddde"
    row "........cR###cdd"
    row "........cRyyy#cd"
    row "........bcRyyacd"
    row "....ccc.bccbbcdd"
    row "..ccdddabcddccba"
    row ".cddeedab#w#w#ww"
    row ".cdeeddab#rrrrrr"
    row "cddddccbab#ww#w#"
    row "cdddcbbccabbcccc"
    row "cddcbacddcbaabbb"
    row "cddcbacdeedddccb"
    row "cdcb.acdddddddcb"
    row "cdcb..bcddddccbb"
    row "cddc..abccccbbcc"
    row "cddc...abbbcddcb"
    row "bddcb..abcbcccbb"
    row "bcccb..abcbcddcb"
    row "wbwbw..#######uv"
    row "w.w.w.bccrrrrrrr"
    row "v.v..bcddcbrrrrr"
    row ".....cdddcb.rrrr"
    row ".....cddcba..rrr"
    row ".....bccba......"
    row ".....bcdcb......"
    row "...bccddccb....."
    row "..wbwbwbbba....."
endpicture

picture enemy_striding_picture, enemy_far_picture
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
    row ".....cdeedb.rrrrrrrr.bcdddc....."
    row ".....bcddcb..rrrrrr..abcddc....."
    row "....bccccbb...........abccb....."
    row "...wbwbwbba...........bcdcb....."
    row ".....................bccddccb..."
    row ".....................abbbwbwbw.."
endpicture

mirrored enemy_striking_picture, enemy_far_picture
    legend "abcde", HIDE
    legend "uvw", BONE + 2
    legend "#", SOOT
    legend "r", BLOOD + 1
    legend "R", RED
    legend "y", YELLOW
    row "w.w.w.w........."
    row "w.w.wwv........."
    row "vbvbvwv....cccdd"
    row "bcdcbwvu.ccddeee"
    row "cdddc.wvu##dddde"
    row "cddcb..vuR###cdd"
    row "cdcb....cRyyy#cd"
    row "cdcb....bcRyyacd"
    row "cddcb...bccbbcdd"
    row "cdddccc.bcddccba"
    row "bcddddcab#w#w#ww"
    row ".bcdeedab#wrrrrw"
    row "..cdeedab#rrrrrr"
    row "..bcddcab#rrrRRR"
    row "...bccbbab#wrRwR"
    row "....bbcdcabwbbwb"
    row ".....acdddbacccc"
    row ".....acdeeddbbbb"
    row "......bcddddccbb"
    row "......abccccbbcc"
    row ".......abbbcddcb"
    row ".......abcbcccbb"
    row ".......abcbcddcb"
    row ".......#######uv"
    row "......bccrrrrrrr"
    row ".....bcddcbrrrrr"
    row ".....cdddcb.rrrr"
    row ".....cddcba..rrr"
    row ".....bccba......"
    row ".....bcdcb......"
    row "...bccddccb....."
    row "..wbwbwbbba....."
endpicture

mirrored enemy_far_picture
    legend "abcde", HIDE
    legend "uvw", BONE + 2
    legend "#", SOOT
    legend "r", BLOOD + 1
    legend "R", RED
    legend "y", YELLOW
    row "..w...."
    row "..wvcdd"
    row "...c#dd"
    row "...cyyc"
    row ".ccbRyc"
    row "cddb#ww"
    row "cdcabbb"
    row "cdbcddc"
    row "cc.bdcb"
    row "cd.bccb"
    row "ww.brrr"
    row "..cdc.r"
    row "..ccb.."
    row ".wccb.."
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
