# frozen_string_literal: true

require_relative "../support/sample_data"
Libraries.use "kramdown"

data = SampleData.new
markdown = Array.new(3) do |index|
  <<~MARKDOWN
    ## #{data.words(3).join(" ")}

    #{data.sentence} *#{data.sentence}* See [the list](/list/#{index}) and `code`. **#{data.sentence}**
    "#{data.sentence}" -- #{data.sentence}[^#{index}]

    - #{data.sentence}
    - #{data.sentence}
      1. #{data.sentence}

    > #{data.sentence}

        total = prices.sum

    | Name | Count |
    |:-----|------:|
    | #{data.words(2).join(" ")} | #{data.number(100)} |

    [^#{index}]: #{data.sentence}
  MARKDOWN
end.join("\n")

Workloads.define("kramdown") { Kramdown::Document.new(markdown, syntax_highlighter: nil).to_html }
