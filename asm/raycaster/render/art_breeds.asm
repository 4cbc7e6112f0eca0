; The pictures of the jackal, the caster and the boss, and of their remains. art.inc has the macros.
%include "raycaster/render/art.inc"

mirrored jackal_picture
    legend "klmn", SKIN
    legend "#", SOOT
    legend "w", BONE + 4
    legend "r", BLOOD + 1
    legend "R", RED
    legend "y", YELLOW
    row "...k......."
    row "...kk......"
    row "...klk....."
    row "...krmk...#"
    row "...krmmkk##"
    row "....kmnnnll"
    row "..##l##nnnl"
    row ".#kklRy#nnn"
    row "#klmkmRy#nn"
    row "klmnklmmmnn"
    row "klmnkklmmn#"
    row "klmnmkklm##"
    row "klmnmk#wlll"
    row "klmnmk#wrwr"
    row ".kmnmlk#rrR"
    row ".kmnmlkw#rr"
    row ".klmmkkw#w#"
    row "..kmlk#kkkk"
    row "..kmlk.kl.."
    row ".kmnmk.kl.."
    row ".w#w#w.#k.."
endpicture

%macro caster_legend 0.nolist
    legend "abcd", DOOR + 1
    legend "uw", BONE + 3
    legend "#", SOOT
    legend "z", BRASS + 1
    legend "C", RED
    legend "ogy", ORANGE
%endmacro

%macro caster_robe 0.nolist
    row ".....abccbzz"
    row ".....abccb#z"
    row "....abccdb#z"
    row "....abccdb#z"
    row "....abcddb#z"
    row "...abccdcb#z"
    row "...abccdcb#z"
    row "...abcddcb#z"
    row "..abccdccb#z"
    row "..abccdccb#z"
    row ".aabcddccb#z"
    row ".zzzzzzzzzzz"
    row "..#a#.#a#a##"
%endmacro

mirrored caster_picture, caster_far_picture
    caster_legend
    row "...........c"
    row "..........cd"
    row ".........bdd"
    row "........bcdc"
    row ".......bcd##"
    row ".......bc#uw"
    row "......bc#uww"
    row "......bc#CCw"
    row "......bc##Cw"
    row "......bc#uw#"
    row "......abc#ww"
    row "....aabbc#w#"
    row "...abcdbbc##"
    row "..abcddcbbcz"
    row "..abcdcbacbz"
    row ".abcdcbabcbz"
    row ".abcdccc#cbz"
    row ".abbcdddzuwo"
    row "..aabbccz#ug"
    caster_robe
endpicture

mirrored caster_throwing_picture, caster_far_picture
    caster_legend
    row ".o.........c"
    row ".ogo......cd"
    row "ogygo....bdd"
    row "gyyyg...bcdc"
    row "ogygo..bcd##"
    row ".uwu...bc#uw"
    row ".uwu..bc#uww"
    row "zzzzz.bc#yyw"
    row "bcdcb.bc##yw"
    row "bcdcb.bc#uw#"
    row "bcdcbaabc#ww"
    row "abcdcbbbc#w#"
    row ".abcddcbbc##"
    row ".abccddcbbcz"
    row "..abcccbacbz"
    row "...aabbabcbz"
    row ".....aabcdbz"
    row ".....abccdbz"
    row ".....zzzzzzz"
    caster_robe
endpicture

mirrored caster_far_picture
    caster_legend
    row "....d"
    row "...cd"
    row "..c#w"
    row "..cCw"
    row ".bc#w"
    row "bddcz"
    row "cdccg"
    row ".bcdz"
    row ".bcdz"
    row "bcddz"
    row "bcdcz"
    row "zzzzz"
endpicture

mirrored boss_picture
    legend "abcd", BLOOD
    legend "1234", STEEL + 1
    legend "uw", BONE + 3
    legend "#", SOOT
    legend "z", BRASS + 1
    legend "ogy", ORANGE
    row ".......w............"
    row "......ww............"
    row "......wu............"
    row "......wu.......z..z."
    row "......wwu......zz.zz"
    row ".......wwuu...azzzzz"
    row "........wwwuuabccddd"
    row "..........uuab##ccdd"
    row "..w..........bgy##cd"
    row "..wu...w.....boyyy#c"
    row "..3wu..wu....abccbcd"
    row ".2344333321..abcdc#b"
    row "234443333321#ab#w#w#"
    row "234333333221#ab#oogg"
    row "233333322221#1a#w#w#"
    row "zzzzzzzzzzz#121abbbb"
    row ".abccbba##1233321111"
    row ".bcddcba#12344433332"
    row "abcddcba#1234333332z"
    row "abcdccba#123333332zo"
    row "abcccba.#12233332zog"
    row "bcddcba..#1222222zgy"
    row "bcddcba..#11111112zo"
    row "1233221...abccbbc11z"
    row "2344321...abcddbcddb"
    row "zzzzzzz...abbccbbccb"
    row "bcddccb...1122222zzz"
    row "cdcdcdb..12333321zoz"
    row "w#w#w#w..123433211zz"
    row "w.w.w.u.abcddcba1232"
    row "........abcddcba.232"
    row "........abcdccba.122"
    row "........123z321...11"
    row "........23zyz21....."
    row "........233z321....."
    row "........1233221....."
    row "........1233221....."
    row ".......123433221...."
    row "......1234433221...."
    row "......w#w#w##111...."
endpicture

mirrored remains_picture
    legend "rR", BLOOD + 1
    legend "uvw", BONE + 2
    legend "#", SOOT
    row "..........vww"
    row "...w.....vwww"
    row "...vw.w..v##w"
    row "..w.vrvw.uvw#"
    row "..uwrRrvRrrw#"
    row ".rrRuvwRRRrrr"
    row "rrrrrRRRrrRRR"
    row "...rrrrrrrrrr"
endpicture
