# frozen_string_literal: true

Libraries.use "chunky_png"

size = 48
pixels = Array.new(size * size) { |i| ChunkyPNG::Color.rgba(i % size * 5, i / size * 5, i * 7 % 256, 255) }
glaze = ChunkyPNG::Image.new(size / 2, size / 2, ChunkyPNG::Color.rgba(200, 30, 30, 128))

Workloads.define("chunky_png") do
  image = ChunkyPNG::Image.new(size, size, pixels.dup).compose!(glaze, 8, 8)
  blob = image.to_blob(color_mode: ChunkyPNG::COLOR_TRUECOLOR, filtering: ChunkyPNG::FILTER_PAETH)
  ChunkyPNG::Image.from_blob(blob).resample_bilinear(16, 16).pixels
end
