# Code compiled at run time, in a method's binding, an object and a class.
class Target
end

def work(a)
  a * 2 + 1
end

def run
  a = 1
  eval("work(a)\n[1].each { work(_1) }", binding, "(in binding)")
  Target.new.instance_eval("work(2)", "(in object)")
  Target.class_eval do
    work(a)
  end
  eval("class Target\n work(3)\nend", TOPLEVEL_BINDING, "(in class)")
end
