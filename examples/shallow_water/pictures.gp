# Draws shallow_water.txt, whose first line names its columns, in shallow_water.png.
table = 'shallow_water.txt'
stats table using 1:2 nooutput
wall = floor(STATS_max_x / (2 * STATS_min_x))
length = STATS_max_x + STATS_min_x
width = STATS_max_y + STATS_min_y
set table $shore
plot table every ::wall::wall using 4:7:2 with table
unset table
stats $shore using 1:2 nooutput
before = STATS_max_x
after = STATS_max_y
stats table using (abs($5)):(abs($3 - $6)) nooutput
sensitive = STATS_mean_x + 3 * STATS_stddev_x
moved = STATS_max_y > 0.01 ? STATS_max_y : 0.01  # a short search may move nothing

set contour
unset surface
set cntrparam levels incremental 4, 3, 40
set table $bed_before
splot table using 1:2:3 with lines
set table $bed_after
splot table using 1:2:6 with lines
unset table

set terminal pngcairo size 1200, 720 font 'sans,10'
set output 'shallow_water.png'
set multiplot
unset key
set tics out nomirror scale 0.5
set xrange [0:length]
set yrange [0:width]
set xtics 1
set ytics 1
set style line 1 linecolor '#90000000' linewidth 0.7
panel(column, row, wide) = sprintf( \
  'set lmargin at screen %f; set rmargin at screen %f; set bmargin at screen %f; set tmargin at screen %f', \
  0.05 + 0.375 * column, 0.05 + 0.375 * column + wide, 0.56 - 0.48 * row, 0.935 - 0.48 * row)

set palette defined (0 '#f7fbff', 1 '#9ecae1', 2 '#fee391', 3 '#f16913', 4 '#7f0000')
set cbrange [0.3:before]
set ylabel 'along the shore (km)'
eval panel(0, 0, 0.3)
set title sprintf('Before: highest water (m), %.2f at the shore', before)
plot table using 1:2:4 with image, $bed_before with lines linestyle 1
unset ylabel
eval panel(1, 0, 0.3)
set title sprintf('After: highest water (m), %.2f at the shore', after)
plot table using 1:2:7 with image, $bed_after with lines linestyle 1

set palette defined (-2 '#2166ac', -1 '#92c5de', 0 '#ffffff', 1 '#f4a582', 2 '#b2182b')
set xlabel 'from the open sea to the shore (km)'
set ylabel 'along the shore (km)'
set cbrange [-sensitive:sensitive]
eval panel(0, 1, 0.3)
set title 'Sensitivity of the peak to raising the bed (m per m, per km²)'
plot table using 1:2:5 with image, $bed_before with lines linestyle 1
unset ylabel
set palette defined (-2 '#01665e', -1 '#80cdc1', 0 '#ffffff', 1 '#dfc27d', 2 '#8c510a')
set cbrange [-moved:moved]
eval panel(1, 1, 0.3)
set title 'The design: bed raised or dredged (m)'
plot table using 1:2:($3 - $6) with image, $bed_after with lines linestyle 1

eval panel(2, 0, 0.18)
set bmargin at screen 0.08
set title 'Along the shore'
set xlabel 'highest water (m)'
set xrange [0:*]
set xtics 0.5
set grid
set key left center Left reverse samplen 2
plot $shore using 1:3 with lines linewidth 2.5 linecolor '#b2182b' title 'before', \
     $shore using 2:3 with lines linewidth 2.5 linecolor '#2166ac' title 'after'
unset multiplot
