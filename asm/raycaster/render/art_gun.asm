; The pistol in the hand, and its flash.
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

picture flash_picture
    legend "ogyw", ORANGE
    row "...........oo..........."
    row "...o......oggo......o..."
    row "....oo...ogyygo...oo...."
    row ".....ogo.gyyyyg.ogo....."
    row "......gygyywwyygyg......"
    row ".oo..ogyywwwwwwyygo..oo."
    row "..ooggyywwwwwwwwyyggoo.."
    row "....oogywwwwwwwwygoo...."
    row "......gyywwwwwwyyg......"
    row "....ogggyywwwwyygggo...."
    row "...oo..oggyyyyggo..oo..."
    row ".........oggggo........."
endpicture
