; The pistol in the hand, and its flash.
%include "raycaster/render/art.inc"

picture gun_picture, small_gun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "g", ORANGE
    legend "klmn", SKIN
    legend "pqr", HIDE
    row "...........gg..........."
    row "..........1441.........."
    row ".........134431........."
    row ".........245432........."
    row ".........245432........."
    row "........13454321........"
    row "........23454332........"
    row "........24554332........"
    row ".......1345543321......."
    row ".......2345543321......."
    row ".......1##3443##1......."
    row "......12#g#44#g#21......"
    row "......23###11###21......"
    row "......244443333221......"
    row "......2432#11#2221......"
    row "......2432#43#2221......"
    row "......2432#32#2221......"
    row "......1321#21#1211......"
    row ".....k11222##22111lk...."
    row "...klmlk12222221klmmlk.."
    row "..kmnnmlk122221klmnnmlk."
    row "..lnnnnmlk1221klmmnmmlk."
    row ".klnnnnnmlk11klmnmmmllk."
    row ".lmnnnnnnmlkklmmmmlkkkk."
    row ".lmmnnnnnnmlklmmmmmmllk."
    row ".klmmnnnnnmmlklmmmlkkkk."
    row ".kllmmnnnmmmlkllmmmmllk."
    row "..kllmmmmmmmmlkllllkkk.."
    row "..kkllmmmmmmmmlllllllk.."
    row "...kllmmmmmmmmllllllk..."
    row "...kkllmmmmmmllllllkk..."
    row "..pqqrrrrrrrqqqqqqqppp.."
    row ".pqqrrrrrrrqqqqqqqqpppp."
    row "ppqqrrrrrrqqqqqqqqqppppp"
endpicture

picture small_gun_picture
    legend "12345", STEEL
    legend "#", SOOT
    legend "g", ORANGE
    legend "klmn", SKIN
    legend "pqr", HIDE
    row ".....gg....."
    row "....1441...."
    row "....2542...."
    row "....2542...."
    row "...135421..."
    row "...1#44#1..."
    row "...243321..."
    row "...23##21..."
    row "..l12##21l.."
    row ".lnml11lmml."
    row ".mnnnmkmmll."
    row ".lmnnmlkmlk."
    row ".klmmmmlllk."
    row ".pqrrrqqqpp."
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
