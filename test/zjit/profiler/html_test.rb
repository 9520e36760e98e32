# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/profiler"

class ProfilerHtmlTest < Minitest::Test
  include ProfilerHelper

  TOUR = <<~JS
    const boxes = () => page.$$eval("#flame div", (all) => all.map((box) => ({
      label: box.textContent, classes: [...box.classList], width: box.offsetWidth / box.parentNode.clientWidth,
      colour: getComputedStyle(box).backgroundColor,
    })));
    const seen = { first: await boxes(), exit: await page.locator("#exits tr:first-child td").allTextContents() };
    seen.threads = await page.locator("#thread option").allTextContents();
    await page.fill("#search", "NESTED");
    seen.search = { boxes: await boxes(), matched: await page.textContent("#matched") };
    await page.click("#exits tr:first-child");
    seen.fromTable = await boxes();
    await page.fill("#search", "");
    await page.click("#flame div:text-is('Object#exiting')");
    seen.zoomed = await boxes();
    await page.keyboard.press("Escape");
    seen.reset = await boxes();
    await page.selectOption("#thread", { index: seen.threads.findIndex((title) => title.startsWith("worker")) });
    seen.worker = await boxes();
    seen.injected = await page.evaluate(() => window.broken ?? document.querySelector("img, b, u, i")?.outerHTML ?? null);
    return seen;
  JS

  def box(boxes, label) = boxes.select { _1[:label] == label }.max_by { _1[:width] }
  def matches(boxes) = boxes.select { _1[:classes].include?("match") }.map { _1[:label] }.uniq

  def test_the_page_draws_searches_zooms_and_picks_a_thread
    counts = export_example("page.html")
    all = counts["<main>"][1] + counts["ZJIT::Lens.with_tags"][1]
    seen = browse("file://#{tmpdir}/page.html", TOUR)

    leaves = ["Object#hot", "Object#exiting", ODD_LABEL].map { box(seen[:first], _1) }
    assert_equal(%w[zjit interpreter cfunc], leaves.map { _1[:classes].first })
    assert_equal 3, leaves.map { _1[:colour] }.uniq.size
    leaves.each { assert_in_delta counts[_1[:label]][1].fdiv(all), _1[:width], 0.02 }
    assert_equal ["Object#exiting", "#{tmpdir}/main.rb:11"], seen[:exit][2, 2]

    assert_equal ["Object#nested"], matches(seen.dig(:search, :boxes))
    assert_in_delta 100.0 * counts["Object#nested"][1] / all, seen.dig(:search, :matched)[/[\d.]+/].to_f, 2
    assert_equal ["Object#exiting"], matches(seen[:fromTable])

    assert_in_delta 1, box(seen[:zoomed], "Object#exiting")[:width], 0.01
    assert_nil box(seen[:zoomed], "Object#hot")
    assert_equal seen[:first].map { _1[:label] }, seen[:reset].map { _1[:label] }

    assert_match(/\Aworker <u> \(\d+, pid \d+\)\z/, seen[:threads].grep(/worker/).first)
    assert_nil box(seen[:worker], "Object#hot")
    assert_in_delta 1, box(seen[:worker], ODD_LABEL)[:width], 0.1
    assert_nil seen[:injected]
  end

  def test_an_empty_profile_makes_a_page_that_says_so
    ask("nil until ZJIT::Lens.profile(hz: 1, out: 'empty.html') { nil }.sample_count.zero?; answer(0)")
    text = browse("file://#{tmpdir}/empty.html", "return page.innerText('body')")
    assert_includes text, "None sampled"
    refute_match(/NaN|undefined|Infinity/, text)
  end
end
