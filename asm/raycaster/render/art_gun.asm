; The pistol in the hand, and its flash.
%include "raycaster/render/art.inc"

picture gun_picture, small_gun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "g", ORANGE
    legend "klmn", SKIN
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
    row "...kkk#11111111111#kk..."
    row "..kmnnlk1233221#kmmlk..."
    row "..lnnnmlk12221kkmnnmlk.."
    row "..lnnnmmlk111klmnnnmmlk."
    row "..kmnnnmmlkkklmnnnmmmlk."
    row ".kklmnnmmmmlmmnnnmmmmllk"
    row "kmmklmmnnmmmmmnnmmmmmllk"
    row "klmlklmmmmmmmmmmmmmmlllk"
    row ".kkkkllmmmmmmmmmmmmlllk."
    row ".kmmlkllmmmmmmmmmmllllk."
    row "..kllkklllmmmmmmmllllk.."
    row "...kkk.klllmmmmmllllkk.."
    row ".......kkllllllllllkk..."
    row "......1233443333222111.."
    row "......12333332222221111."
    row ".....1223333222222211111"
endpicture

picture small_gun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "g", ORANGE
    legend "klmn", SKIN
    row ".....gg....."
    row "....1431...."
    row "....2542...."
    row "....2532...."
    row "...125321..."
    row "...1#43#1..."
    row "...144331..."
    row "...13##21..."
    row ".lm12##21k.."
    row ".mnml11lmml."
    row "kmnnmllmnnml"
    row "llkmnmmnmmll"
    row ".lkllmmmllk."
    row "...23332211."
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
