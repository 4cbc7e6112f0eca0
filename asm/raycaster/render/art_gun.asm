; The pictures of the weapons in the player's hand, and of the muzzle flash.
%include "raycaster/render/art.inc"

picture gun_picture, small_gun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "g", ORANGE
    legend "klmn", SKIN
    legend "pqr", BLOOD
    row "...........gg..........."
    row ".........112211........."
    row ".........134431........."
    row "........12354321........"
    row "........12354321........"
    row "........12354321........"
    row "........123543#1........"
    row "........123543#1........"
    row ".......1223543#21......."
    row ".......1223543321......."
    row ".......1223543321......."
    row ".......1###43###1......."
    row "......1#11#43#11#1......"
    row "......144554444331......"
    row "......1332#11#2221......"
    row "......1332#43#2221......"
    row "......1332#32#2221......"
    row "......1222#21#1111......"
    row "......#111111111#kk....."
    row "...kkkk#1233221#lmmk...."
    row "..kmnnmk#12221#lmnnmk..."
    row "..kllmnmk#121#lmnnmmlk.."
    row ".kkkklmnmk###lmnnmmmlk.."
    row "kmnmlklmnmllmmnnmmmmllk."
    row "klmllkklmnnmmmmmmmmmllk."
    row ".kkkkkklmmnnmmmmmmmmllk."
    row "kmmmlk#klmmmmmmmmmmlllk."
    row "kllllk#kllmmmmmmmmmlllk."
    row ".kkkkk#kkllmmmmmmmllllk."
    row ".klmlk#.kkllmmmmmmlllk.."
    row "..kkk....kklllmmmllllk.."
    row "........#kkllllllllllk#."
    row "........pqrrrrrqqqqqqpp."
    row ".......ppqrrrrqqqqqqqppp"
endpicture

picture small_gun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "klmn", SKIN
    legend "pqr", BLOOD
    row ".....33....."
    row "....1431...."
    row "....2542...."
    row "....2532...."
    row "...125321..."
    row "...1#43#1..."
    row "...144331..."
    row "...13##21..."
    row "..k12##21k.."
    row ".mnmk11kmnm."
    row "kklnmkkmnmml"
    row "mmklnnmmmmll"
    row "llk.lmmmmll."
    row "....qrrrqqpp"
endpicture

mirrored shotgun_picture, small_shotgun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "g", ORANGE
    legend "klmn", SKIN
    legend "xyz", BRASS
    row "...........g"
    row "........2331"
    row ".......13541"
    row ".......13541"
    row ".......13541"
    row "......123541"
    row "......123541"
    row "......123541"
    row "......123541"
    row ".....1234541"
    row ".....1234541"
    row ".....1234541"
    row "....k1234541"
    row "...kl1234541"
    row "...kl1234541"
    row "..klm1234541"
    row "..kl12334541"
    row "..km12334541"
    row ".klm12334541"
    row ".kll12334541"
    row ".klm#1122211"
    row "kllkxyyzzzzy"
    row "klmk#xxyyyxx"
    row "klk#12333432"
    row "kk#123344443"
    row "k.#12#21334#"
    row "..#12#43#34#"
    row "..#12#32#33#"
    row "..#122##2332"
    row "..#112222222"
    row "..#kkllmmmmm"
    row ".#kkllmmnnnm"
    row ".#kkllmmnnmm"
    row "#kkllmmmnnmm"
endpicture

mirrored small_shotgun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "klmn", SKIN
    legend "y", BRASS + 1
    row "...342"
    row "...451"
    row "..2451"
    row "..2451"
    row "..3451"
    row ".l3451"
    row ".m3451"
    row "km3451"
    row "lmyyyy"
    row "l#2343"
    row ".2#43#"
    row ".12222"
    row "#klmnn"
    row "kllmnm"
endpicture

mirrored flash_picture
    legend "ogyw", ORANGE
    row "...........o"
    row "...o......og"
    row "....oo...ogy"
    row ".....ogo.gyy"
    row "......gygyyw"
    row ".oo..ogyywww"
    row "..ooggyywwww"
    row "....oogywwww"
    row "......gyywww"
    row "....ogggyyww"
    row "...oo..oggyy"
    row ".........ogg"
endpicture
